// A metric over the runs.
const timeline = JSON.parse(document.querySelector("main").dataset.timeline);
const RUNS = timeline.runs.map(([date, time, id, commit]) => ({ date, time, id, commit }));
const MARGIN = { top: 18, right: 14, bottom: 44 };
const PENS = 7;
// An axis spans at least this share of its values, so that a difference of a hundredth looks small.
const LEAST_SPAN = 0.1;

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

const extent = (values) => values.reduce(([low, high], it) => [Math.min(low, it), Math.max(high, it)], [Infinity, -Infinity]);
// When the colours run out, the lines are dashed.
const penClass = ({ pen }) => (pen === null ? "overall" : `pen${pen % PENS}${Math.floor(pen / PENS) % 2 ? " dashed" : ""}`);

class TrendChart {
  // `shared` has the runs that it shows.
  constructor(figure, shared, height) {
    Object.assign(this, JSON.parse(figure.dataset.chart), { figure, shared });
    for (const line of this.lines) {
      let run = 0;
      line.measured = line.values.map((value, index) => ({ line, index, value, run: (run += line.steps[index]) }));
      const failures = line.failures.map(([run, state]) => ({ line, run, state }));
      line.points = [...failures, ...line.measured].sort((a, b) => a.run - b.run);
    }
    const label = `${this.metric} over the runs. The arrow keys choose a run.`;
    this.svg = shape("svg", { tabindex: 0, role: "application", "aria-label": label, height });
    this.readout = element("p", { className: "readout", ariaLive: "polite" });
    this.tip = element("p", { className: "tip", hidden: true });
    this.spacing = button("Even spacing", () => changeCharts(this, { spacing: shared.isEven ? "dates" : "runs" }));
    this.reset = button("Show all runs", () => {
      shared.zoomTo(this);
      this.svg.focus({ preventScroll: true });
    });
    this.reset.className = "reset";
    // The buttons stand above all that changes in size, and none comes or goes.
    const zooms = [button("Zoom in", () => shared.zoomBy(this, 0.5)), button("Zoom out", () => shared.zoomBy(this, 2))];
    const controls = element("p", { className: "controls" }, ...zooms, this.reset, this.spacing);
    const legend = element("p", { className: "machines" }, ...this.lines.filter(({ name }) => name).map((it) => this.legendEntry(it)));
    this.parts = [controls, this.svg, legend, this.readout, this.tip];
    figure.append(...this.parts);
    this.listen();
    this.observer = new ResizeObserver(() => this.svg.clientWidth && this.svg.clientWidth !== this.width && this.draw());
    this.observer.observe(figure);
  }

  remove() {
    this.observer.disconnect();
    for (const part of this.parts) part.remove();
  }

  legendEntry(line) {
    line.entry = button(line.name, () => this.shared.toggle(line.name, this));
    line.entry.className = `legend ${penClass(line)}`;
    return line.entry;
  }

  get shownLines() {
    return this.lines.filter(({ name }) => !this.shared.hiddenMachines.has(name));
  }

  // Finds where each run stands, and returns the ticks.
  layOutRuns(left) {
    const { dates, first, last, order, isEven } = this.shared;
    const [start, end] = [dates[first], dates[last]];
    const [origin, room] = [left + 8, this.width - MARGIN.right - left - 16];
    const evenly = (at) => origin + room * (last > first ? (at - first) / (last - first) : 0.5);
    const byDate = (date) => origin + (room * (date - start)) / (end - start);
    this.x = (run) => (isEven ? evenly(order.get(run)) : byDate(RUNS[run].date));
    const most = Math.max(1, Math.floor(room / 72));
    if (!isEven) return dateTicks(start, end, most).map(([date, label]) => [byDate(date), label]);
    const step = Math.ceil((last - first + 1) / most);
    const places = [...dates.keys()].filter((at) => at >= first && at <= last && (at - first) % step === 0);
    const clock = end - start < most * MINUTE ? { ...MINUTES, second: "2-digit" } : MINUTES;
    const parts = end - start < 2 * DAY ? clock : end - start < 300 * DAY ? DAYS : { month: "short", year: "numeric" };
    return places.map((at) => [evenly(at), dateText(dates[at], parts)]);
  }

  isShown({ run }) {
    return this.shared.isInSight(run);
  }

  // The axis serves the levels and the latest runs, so that one wild night does not flatten them.
  layOutValues(bottom) {
    const [all, kept] = [[], []];
    for (const line of this.shownLines) {
      const values = line.measured.filter((point) => this.isShown(point)).map(({ value }) => value);
      const [sorted, cut] = [values.toSorted((a, b) => a - b), Math.floor(values.length / 40)];
      const levels = line.levels.filter(([first, last]) => this.overlaps(line, first, last));
      all.push(sorted[0], sorted.at(-1), ...line.bounds);
      kept.push(...line.bounds);
      kept.push(sorted[cut], sorted.at(-1 - cut), ...values.slice(-5), ...levels.map(([, , centre]) => centre));
    }
    const [[least, most], [from, to]] = [all, kept].map((values) => extent(values.filter(Number.isFinite)));
    this.isLog = from > 0 && to > 20 * from;
    const scale = this.isLog ? (value) => Math.log(Math.max(value, 1e-300)) : (value) => value;
    const unscale = this.isLog ? Math.exp : (value) => value;
    let [low, high] = least <= most ? [scale(from), scale(to)] : [0, 1];
    [low, high] = [Math.max(scale(least), 2 * low - high), Math.min(scale(most), 2 * high - low)].map((it, at) =>
      Number.isFinite(it) ? it : at,
    );
    const height = Math.max(high - low, this.isLog ? 0 : Math.abs(high) * LEAST_SPAN) || 1;
    [low, high] = [(low + high) / 2 - 0.58 * height, (low + high) / 2 + 0.56 * height];
    this.share = (value) => (scale(value) - low) / (high - low);
    this.y = (value) => bottom - (bottom - MARGIN.top) * Math.min(Math.max(this.share(value), 0), 1);
    return valueTicks(from >= 0 ? Math.max(unscale(low), 0) : low, unscale(high), this.isLog, bottom > 200 ? 6 : 4);
  }

  // The first and the last run in sight.
  get ends() {
    const { runs, first, last } = this.shared;
    return [runs[first], runs[last]];
  }

  overlaps({ measured }, first, last) {
    const [earliest, latest] = this.ends;
    return measured[first].run <= latest && measured[last].run >= earliest;
  }

  place(point) {
    return [this.x(point.run), point.value === undefined ? this.bottom - 7 : this.y(point.value)];
  }

  draw() {
    this.width = this.svg.clientWidth;
    this.bottom = this.svg.getAttribute("height") - MARGIN.bottom;
    const values = this.layOutValues(this.bottom);
    this.left = 12 + 7.7 * Math.max(3, ...values.map(([, label]) => label.length));
    const [dates, right] = [this.layOutRuns(this.left), this.width - MARGIN.right];
    const text = (x, y, anchor, label) => shape("text", { x, y, "text-anchor": anchor }, label);
    const grid = [
      ...values.map(([value]) => `M${this.left} ${this.y(value)}H${right}`),
      ...dates.map(([x]) => `M${x} ${MARGIN.top}V${this.bottom + 4}`),
    ];
    const axis = [timeline.axis, this.shared.isEven && "evenly spaced", this.isLog && "log scale"].filter(Boolean).join(", ");
    const fits = ([x, label]) => x > 3.8 * label.length && x + 3.8 * label.length < this.width;
    this.labels = [];
    this.cursor = shape("circle", { class: "cursor", r: 6 });
    this.pointer = shape("circle", { class: "pointer" });
    this.band = shape("rect", { class: "selection", y: MARGIN.top, height: this.bottom - MARGIN.top });
    this.svg.replaceChildren(
      shape("path", { class: "grid", d: grid.join("") }),
      ...values.map(([value, label]) => text(this.left - 6, this.y(value) + 4, "end", label)),
      ...dates.filter(fits).map(([x, label]) => text(x, this.bottom + 18, "middle", label)),
      text((this.left + right) / 2, this.bottom + 37, "middle", axis),
      // The line of all machines lies above theirs.
      ...this.shownLines.toSorted((a, b) => (a.pen === null) - (b.pen === null)).map((line) => this.drawLine(line)),
      ...this.shownLines.flatMap((line) => this.drawChanges(line)),
      this.cursor,
      this.pointer,
      this.band,
    );
    const { isEven, first, last, runs, hiddenMachines } = this.shared;
    this.spacing.setAttribute("aria-pressed", isEven);
    this.reset.disabled = first === 0 && last === runs.length - 1;
    for (const { entry, name } of this.lines) entry?.setAttribute("aria-pressed", !hiddenMachines.has(name));
    this.tip.hidden = true;
    this.showChosen();
  }

  drawLine(line) {
    const points = line.points.filter((point) => this.isShown(point));
    const measured = points.filter(({ state }) => !state);
    const at = (point) => this.place(point).map((it) => it.toFixed(1)).join(" ");
    const path = (kind, parts) => shape("path", { class: kind, d: parts.join("") });
    const [earliest, latest] = this.ends;
    const x = (index) => this.x(Math.min(Math.max(line.measured[index].run, earliest), latest));
    const levels = line.levels.filter(([first, last]) => this.overlaps(line, first, last));
    const band = ([first, last, , edges]) => {
      const [low, high] = edges.map((edge) => this.y(edge));
      return `M${x(first) - 2} ${low}H${x(last) + 2}V${high}H${x(first) - 2}z`;
    };
    const isOff = ({ value }) => this.share(value) < 0 || this.share(value) > 1;
    const triangle = (point) => `M${at(point)}l${this.share(point.value) > 0 ? "4 7" : "4-7"}h-8z`;
    const marks = line.marks.filter(([index]) => this.isShown(line.measured[index]));
    const mark = ([index, note]) =>
      shape("path", { class: "mark", d: `M${x(index)} ${MARGIN.top}V${this.bottom}` }, shape("title", {}, note));
    const bound = (value) => {
      const title = shape("title", {}, `bound: ${value} ${this.unit}`.trim());
      return shape("path", { class: "bound", d: `M${this.left} ${this.y(value)}H${this.width - MARGIN.right}` }, title);
    };
    const size = Math.min(6, Math.max(2.5, this.width / measured.length));
    return shape(
      "g",
      { class: `line ${penClass(line)}${line.counts ? " index" : ""}`, style: `--dot: ${size}px` },
      ...marks.map(mark),
      ...line.bounds.map(bound),
      path("noise", levels.map(band)),
      path("values", measured.map((point, index) => (index ? "L" : "M") + at(point))),
      path("dots", measured.filter((point) => !isOff(point)).map((point) => `M${at(point)}h.01`)),
      path("off", measured.filter(isOff).map(triangle)),
      path("level", levels.map(([first, last, centre]) => `M${x(first) - 2} ${this.y(centre)}H${x(last) + 2}`)),
      path("failure", points.filter(({ state }) => state).map((point) => `M${at(point)}m-4-4l8 8m0-8l-8 8`)),
    );
  }

  // Each gets an arrow, and its size above the chart where there is room. Open ones get the room first.
  drawChanges(line) {
    const shown = line.changes.filter(({ at }) => this.isShown(line.measured[at]));
    return shown.toSorted((a, b) => (b.word === "open") - (a.word === "open")).map(({ at, before, after, label, word }) => {
      const [x, from, to] = [this.x(line.measured[at].run), this.y(before), this.y(after)];
      const back = to < from ? 6 : -6;
      const parts = [shape("path", { d: `M${x} ${from}V${to}m-4 ${back}l4 ${-back}l4 ${back}` })];
      const half = 4.2 * label.length + 3;
      const middle = Math.min(Math.max(x, half), this.width - half);
      if (this.labels.every(([other, room]) => Math.abs(other - middle) > half + room)) {
        this.labels.push([middle, half]);
        parts.push(shape("text", { x: middle, y: 13, "text-anchor": "middle" }, label));
      }
      return shape("g", { class: `change ${word}` }, ...parts);
    });
  }

  // Its own point in the chosen run, or else one that stands for the run.
  get chosen() {
    const { run, line } = this.shared.chosen;
    if (this.lines.includes(line)) return this.shared.chosen;
    const own = this.shownLines.find(({ name }) => name === line?.name);
    return own?.points.findLast((point) => point.run === run) ?? { run };
  }

  mark(circle, point) {
    const [cx, cy] = this.place(point);
    for (const [key, value] of Object.entries({ cx, cy, r: 6 })) circle.setAttribute(key, value);
  }

  showChosen() {
    const { chosen } = this;
    this.mark(this.cursor, chosen);
    this.readout.replaceChildren(...describe(chosen, this.unit, true));
  }

  // The pointer crosses other points on its way to a link, so what follows it has none.
  showTip(point) {
    this.tip.hidden = !point;
    if (!point) return this.pointer.removeAttribute("r");
    this.mark(this.pointer, point);
    this.tip.replaceChildren(...describe(point, this.unit, false));
    if (timeline.commit_url && RUNS[point.run].commit) this.tip.append(element("span", { className: "note" }, "Click for its link"));
    const [x, y] = this.place(point);
    const top = this.svg.getBoundingClientRect().top - this.figure.getBoundingClientRect().top;
    const { offsetWidth: width, offsetHeight: height } = this.tip;
    this.tip.style.left = `${Math.max(0, Math.min(x - width / 2, this.width - width))}px`;
    this.tip.style.top = `${top + (y > this.bottom / 2 ? y - height - 14 : y + 14)}px`;
  }

  pin(point) {
    if (point) this.shared.pin(point, this);
  }

  nearest(x, y) {
    const points = this.shownLines.flatMap((line) => line.points.filter((point) => this.isShown(point)));
    // The pointer chooses the run, and its height only tells the lines apart.
    const distance = (point) => {
      const [across, up] = this.place(point);
      return Math.hypot(across - x, (up - y) / 4);
    };
    return points.reduce((best, point) => (distance(point) < distance(best) ? point : best), points[0]);
  }

  listen() {
    const { svg, shared } = this;
    const spot = ({ clientX, clientY }) => {
      const { left, top } = svg.getBoundingClientRect();
      return [clientX - left, clientY - top];
    };
    let start = null;
    svg.onpointerdown = (event) => {
      if (event.button !== 0) return;
      [start] = spot(event);
      svg.setPointerCapture(event.pointerId);
    };
    svg.onpointermove = (event) => {
      const [x, y] = spot(event);
      if (start === null) return this.showTip(this.nearest(x, y));
      this.showTip(null);
      this.band.setAttribute("x", Math.min(start, x));
      this.band.setAttribute("width", Math.abs(x - start));
    };
    svg.onpointerup = (event) => {
      if (start === null) return;
      const [x, y] = spot(event);
      const [low, high] = extent([start, x]);
      const within = [...shared.runs.keys()].filter((at) => this.x(shared.runs[at]) >= low && this.x(shared.runs[at]) <= high);
      svg.onpointercancel();
      if (high - low > 8 && within.length > 1) shared.zoomTo(this, within[0], within.at(-1));
      else this.pin(this.nearest(x, y));
    };
    svg.onpointercancel = () => {
      start = null;
      this.band.removeAttribute("width");
    };
    svg.onpointerleave = () => this.showTip(null);
    svg.ondblclick = () => shared.zoomTo(this);
    svg.onkeydown = (event) => this.onKey(event);
  }

  onKey(event) {
    const { shared, shownLines } = this;
    const { run, line: chosenLine } = shared.chosen;
    const line = shownLines.find(({ name }) => name === chosenLine?.name) ?? shownLines[0];
    if (!line) return;
    const across = (step) => {
      const { points } = shownLines.at((shownLines.indexOf(line) + step) % shownLines.length);
      this.pin(points.reduce((best, it) => (Math.abs(it.run - run) < Math.abs(best.run - run) ? it : best)));
    };
    const action = {
      ArrowLeft: () => this.pin(line.points.findLast((point) => point.run < run)),
      ArrowRight: () => this.pin(line.points.find((point) => point.run > run)),
      ArrowUp: () => across(-1),
      ArrowDown: () => across(1),
      Home: () => this.pin(line.points[0]),
      End: () => this.pin(line.points.at(-1)),
      "+": () => shared.zoomBy(this, 0.5),
      "=": () => shared.zoomBy(this, 0.5),
      "-": () => shared.zoomBy(this, 2),
      0: () => shared.zoomTo(this),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}

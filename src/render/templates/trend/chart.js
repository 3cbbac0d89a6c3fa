// A metric over the runs. The charts of one test share their zoom, which the address keeps.
const timeline = JSON.parse(document.querySelector("main").dataset.timeline);
const RUNS = timeline.runs.map(([date, time, id, commit]) => ({ date, time, id, commit }));
const MARGIN = { top: 18, right: 14, bottom: 44 };
const [MINUTE, DAY] = [6e4, 864e5];
const PENS = 7;

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

const extent = (values) => values.reduce(([low, high], it) => [Math.min(low, it), Math.max(high, it)], [Infinity, -Infinity]);
const dateText = (time, parts) => new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
const [DAYS, MINUTES] = [{ day: "numeric", month: "short" }, { hour: "2-digit", minute: "2-digit" }];
const shortCommit = (commit) => (commit.length >= 32 ? commit.slice(0, 7) : commit);

// Round values between `low` and `high`, each with its label.
function valueTicks(low, high, isLog) {
  const ticks = [];
  if (isLog) {
    const decades = Math.log10(high / low);
    for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power += Math.ceil(decades / 6)) {
      ticks.push(...(decades > 2.5 ? [1] : [1, 2, 5]).map((times) => Number(`${times}e${power}`)));
    }
  } else {
    const power = 10 ** Math.floor(Math.log10((high - low) / 6));
    const step = power * [1, 2, 5, 10].find((times) => times * power >= (high - low) / 6);
    for (let at = 0; at < 8; at++) ticks.push(Number(((Math.ceil(low / step) + at) * step).toPrecision(12)));
  }
  const label = (value) => (Math.abs(value) >= 1e7 ? value.toExponential().replace("+", "") : String(value));
  return ticks.filter((value) => value >= low && value <= high).map((value) => [value, label(value)]);
}

// At most so many whole hours, days, months or years, each with its label.
function dateTicks(first, last, most) {
  const step = [1, 5, 15, 60, 180, 360, 720, 1440, 2880, 10080, 20160].find((it) => (last - first) / (it * MINUTE) <= most);
  if (step) {
    const times = Array.from({ length: most + 1 }, (_, at) => (Math.ceil(first / step / MINUTE) + at) * step * MINUTE);
    return times.filter((time) => time <= last).map((time) => [time, dateText(time, time % DAY ? MINUTES : DAYS)]);
  }
  const months = [1, 2, 3, 6, 12, 24, 60, 120].find((it) => (last - first) / (it * 30.4 * DAY) <= most) ?? 1200;
  const times = Array.from({ length: most + 13 }, (_, at) => Date.UTC(new Date(first).getUTCFullYear(), at * months));
  const parts = months < 12 ? { month: "short", year: "numeric" } : { year: "numeric" };
  return times.filter((time) => time >= first && time <= last).map((time) => [time, dateText(time, parts)]);
}

class TrendChart {
  constructor(figure, onChange) {
    Object.assign(this, JSON.parse(figure.dataset.chart), { figure, onChange });
    for (const line of this.lines) {
      let run = 0;
      line.measured = line.values.map((value, index) => ({ line, index, value, run: (run += line.steps[index]) }));
      const failures = line.failures.map(([run, state]) => ({ line, run, state }));
      line.points = [...failures, ...line.measured].sort((a, b) => a.run - b.run);
    }
    this.runs = [...new Set(this.lines.flatMap(({ points }) => points.map(({ run }) => run)))].sort((a, b) => a - b);
    this.order = new Map(this.runs.map((run, at) => [run, at]));
    const label = `${this.metric} over ${this.runs.length} runs. The arrow keys choose a run.`;
    this.svg = shape("svg", { tabindex: 0, role: "application", "aria-label": label, height: 280 });
    this.readout = element("p", { className: "readout", ariaLive: "polite" });
    this.spacing = button("Even spacing", () => this.change({ spacing: this.isEven ? "dates" : "runs" }));
    this.reset = button("Show all runs", () => {
      this.zoomTo();
      this.svg.focus();
    });
    const zooms = [button("Zoom in", () => this.zoomBy(0.5)), button("Zoom out", () => this.zoomBy(2))];
    const legend = this.lines.length > 1 || this.lines[0].name ? this.lines.map((line) => this.legendEntry(line)) : [];
    const controls = element("p", { className: "controls" }, ...legend, element("span", {}, ...zooms, this.reset, this.spacing));
    figure.append(this.svg, this.readout, controls);
    this.listen();
    new ResizeObserver(() => this.svg.clientWidth && this.svg.clientWidth !== this.width && this.draw()).observe(figure);
  }

  legendEntry(line) {
    const entry = button(line.name, () => {
      if (!line.isHidden && this.shownLines.length === 1) return;
      line.isHidden = !line.isHidden;
      entry.setAttribute("aria-pressed", !line.isHidden);
      this.draw();
    });
    line.entry = entry;
    entry.className = `legend pen${line.pen % PENS}`;
    entry.setAttribute("aria-pressed", true);
    return entry;
  }

  get shownLines() {
    return this.lines.filter((line) => !line.isHidden);
  }

  change(parts) {
    Address.update(parts);
    this.onChange();
  }

  // Takes the first and the last run to show, by their place among this chart's runs.
  zoomTo(first = 0, last = Infinity) {
    const date = (at) => new Date(RUNS[this.runs[at]].date).toISOString().replace(".000", "");
    this.change({ from: first > 0 && date(first), to: last < this.runs.length - 1 && date(last) });
  }

  zoomBy(factor) {
    const count = Math.max(2, Math.round((this.last - this.first) * factor));
    const first = Math.min(this.order.get(this.chosen.run) - (count >> 1), this.runs.length - 1 - count);
    this.zoomTo(first, Math.max(first, 0) + count);
  }

  // Finds the runs that the address asks for, and where each stands.
  layOutRuns(left) {
    const { from, to, spacing } = Address.read();
    const dates = this.runs.map((run) => RUNS[run].date);
    this.first = dates.findIndex((date) => !(date < Date.parse(from)));
    this.last = dates.findLastIndex((date) => !(date > Date.parse(to)));
    if (this.first < 0 || this.last < this.first) [this.first, this.last] = [0, dates.length - 1];
    // Dates would crowd the runs into a corner if one pause took most of the time.
    const longest = extent(dates.slice(1).map((date, at) => date - dates[at]))[1];
    const isUneven = dates.length > 4 && longest > (dates.at(-1) - dates[0]) / 2;
    const [start, end] = [dates[this.first], dates[this.last]];
    this.isEven = end - start < MINUTE || (spacing ? spacing === "runs" : isUneven);
    const [origin, room] = [left + 8, this.width - MARGIN.right - left - 16];
    const evenly = (at) => origin + room * (this.last > this.first ? (at - this.first) / (this.last - this.first) : 0.5);
    const byDate = (date) => origin + (room * (date - start)) / (end - start);
    this.x = (run) => (this.isEven ? evenly(this.order.get(run)) : byDate(RUNS[run].date));
    const most = Math.max(1, Math.floor(room / 90));
    if (!this.isEven) return dateTicks(start, end, most).map(([date, label]) => [byDate(date), label]);
    const step = Math.ceil((this.last - this.first + 1) / most);
    const places = [...dates.keys()].filter((at) => at >= this.first && at <= this.last && (at - this.first) % step === 0);
    const clock = end - start < most * MINUTE ? { ...MINUTES, second: "2-digit" } : MINUTES;
    const parts = end - start < 2 * DAY ? clock : end - start < 300 * DAY ? DAYS : { month: "short", year: "numeric" };
    return places.map((at) => [evenly(at), dateText(dates[at], parts)]);
  }

  isShown({ run }) {
    return run >= this.runs[this.first] && run <= this.runs[this.last];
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
    // Noise of a hundredth must not look like a storm.
    const height = Math.max(high - low, this.isLog ? 0 : Math.abs(high) / 25) || 1;
    [low, high] = [(low + high) / 2 - 0.58 * height, (low + high) / 2 + 0.56 * height];
    this.share = (value) => (scale(value) - low) / (high - low);
    this.y = (value) => bottom - (bottom - MARGIN.top) * Math.min(Math.max(this.share(value), 0), 1);
    return valueTicks(from >= 0 ? Math.max(unscale(low), 0) : low, unscale(high), this.isLog);
  }

  overlaps({ measured }, first, last) {
    return measured[first].run <= this.runs[this.last] && measured[last].run >= this.runs[this.first];
  }

  place(point) {
    return [this.x(point.run), point.state ? this.bottom - 7 : this.y(point.value)];
  }

  draw() {
    this.width = this.svg.clientWidth;
    this.bottom = this.svg.getAttribute("height") - MARGIN.bottom;
    this.layOutRuns(0);
    const values = this.layOutValues(this.bottom);
    this.left = 12 + 7.7 * Math.max(3, ...values.map(([, label]) => label.length));
    const [dates, right] = [this.layOutRuns(this.left), this.width - MARGIN.right];
    const text = (x, y, anchor, label) => shape("text", { x, y, "text-anchor": anchor }, label);
    const grid = [
      ...values.map(([value]) => `M${this.left} ${this.y(value)}H${right}`),
      ...dates.map(([x]) => `M${x} ${MARGIN.top}V${this.bottom + 4}`),
    ];
    const axis = [timeline.axis, this.isEven && "evenly spaced", this.isLog && "log scale"].filter(Boolean).join(", ");
    const fits = ([x, label]) => x > 3.8 * label.length && x + 3.8 * label.length < this.width;
    this.labels = [];
    this.cursor = shape("circle", { class: "cursor", r: 6 });
    this.band = shape("rect", { class: "selection", y: MARGIN.top, height: this.bottom - MARGIN.top });
    this.svg.replaceChildren(
      shape("path", { class: "grid", d: grid.join("") }),
      ...values.map(([value, label]) => text(this.left - 6, this.y(value) + 4, "end", label)),
      ...dates.filter(fits).map(([x, label]) => text(x, this.bottom + 18, "middle", label)),
      text((this.left + right) / 2, this.bottom + 37, "middle", axis),
      ...this.shownLines.map((line) => this.drawLine(line)),
      ...this.shownLines.flatMap((line) => this.drawChanges(line)),
      this.cursor,
      this.band,
    );
    this.spacing.setAttribute("aria-pressed", this.isEven);
    this.reset.hidden = this.first === 0 && this.last === this.runs.length - 1;
    this.choose();
  }

  drawLine(line) {
    const points = line.points.filter((point) => this.isShown(point));
    const measured = points.filter(({ state }) => !state);
    const at = (point) => this.place(point).map((it) => it.toFixed(1)).join(" ");
    const path = (kind, parts) => shape("path", { class: kind, d: parts.join("") });
    const x = (index) => this.x(Math.min(Math.max(line.measured[index].run, this.runs[this.first]), this.runs[this.last]));
    const levels = line.levels.filter(([first, last]) => this.overlaps(line, first, last));
    const band = ([first, last, centre, noise]) => {
      const [low, high] = [-2, 2].map((times) => this.y(centre + times * noise * Math.abs(centre)));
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
      { class: `line pen${line.pen % PENS}`, style: `--dot: ${size}px` },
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
    return shown.toSorted((a, b) => (b.word === "open") - (a.word === "open")).map(({ at, before, after, size, word }) => {
      const [x, from, to] = [this.x(line.measured[at].run), this.y(before), this.y(after)];
      const back = to < from ? 6 : -6;
      const parts = [shape("path", { d: `M${x} ${from}V${to}m-4 ${back}l4 ${-back}l4 ${back}` })];
      const half = 4.2 * size.length + 3;
      const middle = Math.min(Math.max(x, half), this.width - half);
      if (this.labels.every(([other, room]) => Math.abs(other - middle) > half + room)) {
        this.labels.push([middle, half]);
        parts.push(shape("text", { x: middle, y: 13, "text-anchor": "middle" }, size));
      }
      return shape("g", { class: `change ${word}` }, ...parts);
    });
  }

  // Keeps a point that is still in sight. Otherwise it takes the run in the address, or the latest.
  choose() {
    const { at, time, machine } = Address.read();
    const own = this.shownLines.filter(({ name }) => name === machine);
    const points = (own.length ? own : this.shownLines).flatMap((line) => line.points.filter((point) => this.isShown(point)));
    // Several runs may have one id.
    const ofId = points.filter(({ run }) => RUNS[run].id === at);
    const ofTime = ofId.filter(({ run }) => RUNS[run].time === Number(time));
    const named = ofTime.length ? ofTime : ofId;
    const isKept = points.includes(this.chosen) && (named.length === 0 || named.includes(this.chosen));
    const changed = named.find(({ line, index }) => line.changes.some((change) => change.at === index));
    const latest = points.reduce((last, point) => (point.run >= last.run ? point : last), points[0]);
    if (!isKept) this.chosen = changed ?? named.at(-1) ?? latest ?? this.lines[0].points[0];
    this.describe(this.chosen);
  }

  pin(point) {
    this.chosen = point;
    const [place, count] = [this.order.get(point.run), this.last - this.first];
    Address.update({ metric: this.metric, at: RUNS[point.run].id, time: String(RUNS[point.run].time), machine: point.line.name });
    if (place < this.first) this.zoomTo(place, place + count);
    else if (place > this.last) this.zoomTo(place - count, place);
    else this.describe(point);
  }

  describe(point) {
    const { line, index, value, state } = point;
    const { id, time, commit } = RUNS[point.run];
    const [cx, cy] = this.place(point);
    for (const [key, it] of Object.entries({ cx, cy })) this.cursor.setAttribute(key, it);
    const parts = [element("strong", { className: state ? "bad" : "" }, state ?? `${value} ${this.unit}`.trim())];
    parts.push(line.name, `${dateText(time, { ...DAYS, year: "numeric", ...MINUTES })} UTC`);
    if (commit) {
      // The commits since the line's last value are those that may have moved it.
      const from = RUNS[line.measured.findLast(({ run }) => run < point.run)?.run]?.commit;
      const isRange = from && from !== commit;
      const label = (isRange ? `${shortCommit(from)}..` : "") + shortCommit(commit);
      const href = timeline.commit_url?.[isRange ? "range" : "one"]
        .replace(/{(from|to)}/g, (_, end) => encodeURIComponent(end === "to" ? commit : from));
      parts.push(href ? element("a", { href }, label) : label);
    }
    parts.push(`run ${id}`, ...line.marks.filter(([at]) => at === index).map(([, note]) => note));
    for (const { size, word, notes } of line.changes.filter(({ at }) => at === index)) {
      parts.push(element("b", { className: `change ${word}`, title: notes }, `${size}, ${word}`));
    }
    this.readout.replaceChildren(...parts.filter(Boolean).flatMap((part, at) => (at ? [" · ", part] : [part])));
  }

  nearest(x, y) {
    const points = this.shownLines.flatMap((line) => line.points.filter((point) => this.isShown(point)));
    // The pointer chooses the run, and its height only tells the lines apart.
    const distance = (point) => {
      const [across, up] = this.place(point);
      return Math.hypot(across - x, (up - y) / 4);
    };
    return points.reduce((best, point) => (distance(point) < distance(best) ? point : best), points[0] ?? this.chosen);
  }

  listen() {
    const { svg } = this;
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
      if (start === null) return this.describe(this.nearest(x, y));
      this.band.setAttribute("x", Math.min(start, x));
      this.band.setAttribute("width", Math.abs(x - start));
    };
    svg.onpointerup = (event) => {
      if (start === null) return;
      const [x, y] = spot(event);
      const [low, high] = extent([start, x]);
      const within = [...this.runs.keys()].filter((at) => this.x(this.runs[at]) >= low && this.x(this.runs[at]) <= high);
      svg.onpointercancel();
      if (high - low > 8 && within.length > 1) this.zoomTo(within[0], within.at(-1));
      else this.pin(this.nearest(x, y));
    };
    svg.onpointercancel = () => {
      start = null;
      this.band.removeAttribute("width");
    };
    svg.onpointerleave = () => this.describe(this.chosen);
    svg.ondblclick = () => this.zoomTo();
    svg.onkeydown = (event) => {
      const { line, run } = this.chosen;
      const along = (step) => this.pin(line.points[line.points.indexOf(this.chosen) + step] ?? this.chosen);
      const across = (step) => {
        const { points } = this.shownLines.at((this.shownLines.indexOf(line) + step) % this.shownLines.length);
        this.pin(points.reduce((best, it) => (Math.abs(it.run - run) < Math.abs(best.run - run) ? it : best)));
      };
      const action = {
        ArrowLeft: () => along(-1),
        ArrowRight: () => along(1),
        ArrowUp: () => across(-1),
        ArrowDown: () => across(1),
        Home: () => this.pin(line.points[0]),
        End: () => this.pin(line.points.at(-1)),
        "+": () => this.zoomBy(0.5),
        "=": () => this.zoomBy(0.5),
        "-": () => this.zoomBy(2),
        0: () => this.zoomTo(),
      }[event.key];
      if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      action();
    };
  }
}

// Draws the charts of a view, and returns the one that the address names.
function showTrends(view) {
  const figures = [...view.querySelectorAll(".trend")];
  const drawAll = () => figures.forEach(({ chart }) => chart.draw());
  for (const figure of figures) figure.chart ??= new TrendChart(figure, drawAll);
  for (const line of figures.flatMap(({ chart }) => chart.lines)) {
    if (line.isHidden && line.name === Address.read().machine) line.entry.click();
  }
  drawAll();
  const metric = Address.read().metric?.toLowerCase();
  return figures.find(({ chart }) => chart.metric.toLowerCase() === metric)?.chart.svg;
}

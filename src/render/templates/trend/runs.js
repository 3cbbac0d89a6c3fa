// The latest point. An index tells what has happened since a point, so it takes the one of a month ago.
function usualPoint(points) {
  if (!points[0]?.line.counts) return points.reduce((last, point) => (point.run > last.run ? point : last), points[0]);
  const own = points.filter(({ line }) => line === points[0].line);
  const monthAgo = RUNS[own.at(-1).run].date - 30 * DAY;
  return own.findLast(({ run }) => RUNS[run].date <= monthAgo) ?? own[0];
}

// The runs that some charts have in common: which are in sight, and which is chosen. The address keeps both.
class SharedRuns {
  constructor(figures, height) {
    this.charts = figures.map((figure) => new TrendChart(figure, this, height));
    this.lines = this.charts.flatMap(({ lines }) => lines);
    this.runs = [...new Set(this.lines.flatMap(({ points }) => points.map(({ run }) => run)))].sort((a, b) => a - b);
    this.order = new Map(this.runs.map((run, at) => [run, at]));
    this.dates = this.runs.map((run) => RUNS[run].date);
    this.hiddenMachines = new Set();
  }

  draw() {
    const { from, to, spacing } = Address.read();
    const { dates } = this;
    this.first = dates.findIndex((date) => !(date < Date.parse(from)));
    this.last = dates.findLastIndex((date) => !(date > Date.parse(to)));
    if (this.first < 0 || this.last < this.first) [this.first, this.last] = [0, dates.length - 1];
    // Dates would crowd the runs into a corner if one pause took most of the time.
    const longest = extent(dates.slice(1).map((date, at) => date - dates[at]))[1];
    const isUneven = dates.length > 4 && longest > (dates.at(-1) - dates[0]) / 2;
    this.isEven = dates[this.last] - dates[this.first] < MINUTE || (spacing ? spacing === "runs" : isUneven);
    this.choose();
    for (const chart of this.charts) chart.draw();
  }

  isInSight(run) {
    return run >= this.runs[this.first] && run <= this.runs[this.last];
  }

  // Takes the run in the address if that is in sight.
  choose() {
    const { at, time, machine } = Address.read();
    const inSight = (lines) => lines.flatMap(({ points }) => points.filter(({ run }) => this.isInSight(run)));
    const shown = this.lines.filter(({ name }) => !this.hiddenMachines.has(name));
    const own = inSight(shown.filter(({ name }) => name === machine));
    const points = own.length ? own : inSight(shown);
    // Several runs may have one id.
    const ofId = points.filter(({ run }) => RUNS[run].id === at);
    const ofTime = ofId.filter(({ run }) => RUNS[run].time === Number(time));
    const named = ofTime.length ? ofTime : ofId;
    if (named.includes(this.chosen)) return;
    const changed = named.find(({ line, index }) => line.changes.some((change) => change.at === index));
    this.chosen = changed ?? named.at(-1) ?? usualPoint(points) ?? { run: this.runs[this.last] };
  }

  pin(point, chart) {
    this.chosen = point;
    const { id, time } = RUNS[point.run];
    Address.update({ metric: chart.metric, at: id, time: String(time), machine: point.line.name });
    const [place, count] = [this.order.get(point.run), this.last - this.first];
    if (place < this.first) this.zoomTo(chart, place, place + count);
    else if (place > this.last) this.zoomTo(chart, place - count, place);
    else inPlace(chart, () => this.charts.forEach((each) => each.showChosen()));
  }

  // Takes the first and the last run to show, by their place among these runs.
  zoomTo(chart, first = 0, last = Infinity) {
    const date = (at) => new Date(this.dates[at]).toISOString().replace(".000", "");
    changeCharts(chart, { from: first > 0 && date(first), to: last < this.runs.length - 1 && date(last) });
  }

  zoomBy(chart, factor) {
    const count = Math.max(2, Math.round((this.last - this.first) * factor));
    const first = Math.min(this.order.get(this.chosen.run) - (count >> 1), this.runs.length - 1 - count);
    this.zoomTo(chart, first, Math.max(first, 0) + count);
  }

  // The last machine that is shown stays.
  toggle(machine, chart) {
    const isLast = this.lines.every(({ name }) => name === machine || this.hiddenMachines.has(name));
    if (!this.hiddenMachines.delete(machine) && !isLast) this.hiddenMachines.add(machine);
    inPlace(chart, () => this.draw());
  }
}

// The charts that are on the screen.
let shown = { figures: [], groups: [] };

// The text under the charts above may grow, which must not move this one from under the pointer.
function inPlace({ figure }, change) {
  const { top } = figure.getBoundingClientRect();
  change();
  scrollBy(0, figure.getBoundingClientRect().top - top);
}

function changeCharts(chart, parts) {
  Address.update(parts);
  inPlace(chart, () => shown.groups.forEach((group) => group.draw()));
}

// Draws the charts of the overview or of a test's view, and returns the one that the address names.
function showTrends(root) {
  const figures = [...root.querySelectorAll(".trend")];
  if (figures[0] !== shown.figures[0]) {
    for (const chart of shown.groups.flatMap(({ charts }) => charts)) chart.remove();
    const isOneTest = root.id === "view" && figures.length > 0;
    const groups = isOneTest ? [new SharedRuns(figures, 280)] : figures.map((figure) => new SharedRuns([figure], 180));
    shown = { figures, groups };
  }
  const { machine, metric } = Address.read();
  for (const group of shown.groups) {
    group.hiddenMachines.delete(machine);
    group.draw();
  }
  const charts = shown.groups.flatMap(({ charts }) => charts);
  return charts.find((chart) => chart.metric.toLowerCase() === metric?.toLowerCase())?.svg;
}

// What there is to say of one point of a chart.
const shortCommit = (commit) => (commit.length >= 32 ? commit.slice(0, 7) : commit);

// The commits since the line's last value are those that may have moved it.
function commitsOf({ line, run }, isLinked) {
  const { commit } = RUNS[run];
  if (!commit) return null;
  const from = RUNS[line?.measured.findLast((point) => point.run < run)?.run]?.commit;
  const isRange = from && from !== commit;
  const label = (isRange ? `${shortCommit(from)}..` : "") + shortCommit(commit);
  const href = timeline.commit_url?.[isRange ? "range" : "one"]
    .replace(/{(from|to)}/g, (_, end) => encodeURIComponent(end === "to" ? commit : from));
  return href && isLinked ? element("a", { href }, label) : label;
}

// Of a point of the index, as `history summary --since` puts it.
function movementSince({ line, index, value }) {
  const [slower, faster, series] = line.counts[index];
  const change = 100 * (100 / value - 1);
  const size = `${Math.abs(change).toFixed(1)}%`;
  const overall = size === "0.0%" ? "no different" : `${size} ${change > 0 ? "worse" : "better"}`;
  return `since then ${overall}: ${slower} slower and ${faster} faster, of ${series} series`;
}

// A point without a line stands for a run in which its chart has no value.
function describe(point, unit, isLinked) {
  const { line, index, value, state } = point;
  const { id, time } = RUNS[point.run];
  let figure = state ?? "no value";
  if (value !== undefined) figure = line.counts ? value.toFixed(1) : `${value} ${unit}`.trim();
  const parts = [element("strong", { className: state ? "bad" : "" }, figure), line?.name];
  parts.push(`${dateText(time, { ...DAYS, year: "numeric", ...MINUTES })} UTC`, commitsOf(point, isLinked));
  parts.push(line?.counts ? movementSince(point) : `run ${id}`);
  for (const [at, note] of line?.marks ?? []) {
    if (at === index) parts.push(note);
  }
  for (const { at, text, word, notes } of line?.changes ?? []) {
    if (at === index) parts.push(element("b", { className: `change ${word}`, title: notes }, text));
  }
  return parts.filter(Boolean).flatMap((part, at) => (at ? [" · ", part] : [part]));
}

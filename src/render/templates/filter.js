// Which rows a filter finds.
const BADGES = new Set(document.querySelector("main").dataset.badges.trim().split(" "));
// What else the page and its readers call a badge.
const ALIASES = {
  open: ["regressions", "regressed"],
  regressed: ["regressions"],
  failing: ["failed", "failures", "fails"],
  failed: ["failing", "failures", "fails"],
  improved: ["improvements"],
  suspect: ["suspects"],
  unmeasured: ["lacking"],
  out_of_bounds: ["bounds"],
};
const SHORTEST_COMMIT = 4;

// One word of a filter. Taken loosely, it may be any part of a name or a figure.
class Word {
  constructor([, minus, quoted, plain], isLoose) {
    this.text = quoted ?? plain;
    this.isExcluded = minus === "-";
    this.isQuoted = quoted !== undefined;
    this.isLoose = isLoose && !this.isExcluded;
    this.isBadge = BADGES.has(plain);
    const pattern = this.text.replace(/[.+?^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, ".*");
    // A number is matched whole, so that bs:1 is not bs:16.
    const before = /^\d/.test(this.text) ? "(?<!\\d|\\d\\.)" : "";
    const after = /\d$/.test(this.text) ? "(?!\\.?\\d)" : "";
    this.pattern = new RegExp(this.isLoose ? pattern : before + pattern + after);
  }

  isIn(text) {
    return (this.isLoose || !this.isBadge) && this.pattern.test(text);
  }

  namesBadge(badge) {
    const names = [badge, ...(ALIASES[badge] ?? [])];
    return this.isBadge ? names.includes(this.text) : names.some((name) => name.startsWith(this.text));
  }

  // Either may be the shorter form of the other.
  namesCommit(commit) {
    const [short, long] = [this.text, commit].sort((a, b) => a.length - b.length);
    return short === long || (short.length >= SHORTEST_COMMIT && /^[0-9a-f]+$/.test(long) && long.startsWith(short));
  }

  // Returns a test of whether a row has this word. `results` are the rows of the main table.
  finder(results, changes) {
    // A finding's heading names other tests and machines than a row's own, so a name does not count there.
    const isName = results.some((row) => this.isIn(row.text));
    const isAbout = ({ text, causes, commits }) =>
      commits.some((commit) => this.namesCommit(commit)) || (isName ? !this.isExcluded && this.isIn(causes) : this.isIn(text));
    const named = new Set([...new Set(changes.map((row) => row.finding))].filter(isAbout));
    const explaining = changes.filter((row) => named.has(row.finding) || (!isName && this.isIn(row.text)));
    const explained = new Set(explaining.flatMap((row) => row.related.map((at) => results[at])));
    const mayBeBadge = !this.isQuoted && (this.isBadge || !isName);
    return (row) =>
      this.isIn(row.text) ||
      named.has(row.finding) ||
      explained.has(row) ||
      (mayBeBadge && row.badges.some((badge) => this.namesBadge(badge))) ||
      (this.isLoose && this.isIn(row.figures));
  }
}

// Turns a filter into a test of a row, which may also take the title that the row stands under.
function matcher(filter, isLoose, results, changes) {
  const words = [...filter.toLowerCase().matchAll(/(-?)(?:"([^"]*)"?|(\S+))/g)].map((found) => new Word(found, isLoose));
  const tests = words.filter(({ text }) => text !== "" && text !== "-").map((word) => {
    const has = word.finder(results, changes);
    return (row, title) => (has(row) || (title !== undefined && word.isIn(title))) !== word.isExcluded;
  });
  return (row, title) => tests.every((test) => test(row, title));
}

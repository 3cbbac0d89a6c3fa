"use strict";
const STEP = 200;
const byId = (id) => document.getElementById(id);
const table = byId("results");
const body = table.tBodies[0];
const tests = [...document.querySelectorAll("#tests > details")];
const rows = [...body.rows].map((row) => ({
  row,
  test: row.querySelector("a").hash.slice(1),
  text: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
}));
let limit = STEP;

// Only the rows that show are in the document, which keeps a large table quick.
function show() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matches = rows.filter(({ text }) => words.every((word) => text.includes(word)));
  const shown = matches.slice(0, limit);
  const shownTests = new Set(shown.map(({ test }) => test));
  for (const { row } of shown) row.hidden = false;
  body.replaceChildren(...shown.map(({ row }) => row));
  for (const test of tests) test.hidden = !shownTests.has(test.id);
  byId("count").textContent = `${shown.length} of ${matches.length} rows`;
  byId("more").hidden = shown.length === matches.length;
}

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const isNumber = header.classList.contains("n");
  const compare = isNumber ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  for (const entry of rows) {
    const cell = entry.row.cells[header.cellIndex];
    entry.key = (isNumber ? cell.dataset.v : cell.textContent.trim()) || null;
  }
  // Empty cells come last either way.
  rows.sort((a, b) => (a.key === null) - (b.key === null) || sign * compare(a.key, b.key));
  show();
}

async function unpack(test) {
  const { pack, index } = test.dataset;
  if (pack === undefined) return;
  delete test.dataset.pack;
  const bytes = Uint8Array.from(atob(byId(`pack${pack}`).textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  test.insertAdjacentHTML("beforeend", (await new Response(stream).text()).split("\0")[index]);
}

function open(hash) {
  const test = tests.find(({ id }) => `#${id}` === hash);
  if (!test) return;
  test.hidden = false;
  test.open = true;
  unpack(test).then(() => {
    test.firstElementChild.focus({ preventScroll: true });
    test.scrollIntoView();
  });
}

for (const header of table.tHead.rows[0].cells) {
  const button = Object.assign(document.createElement("button"), { type: "button", onclick: () => sortBy(header) });
  button.append(...header.childNodes);
  header.append(button);
}
byId("filter").oninput = () => {
  limit = STEP;
  show();
};
byId("more").onclick = () => {
  limit += 5 * STEP;
  show();
};
byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
byId("tools").hidden = byId("theme").hidden = false;
document.addEventListener("toggle", ({ target }) => unpack(target), true);
document.addEventListener("click", ({ target }) => target.hash && setTimeout(open, 0, target.hash));
window.onhashchange = () => open(location.hash);
show();
open(location.hash);

// The lists of the overview, as the address filters and sorts them.
const [overview, lists, filter] = ["overview", "lists", "filter"].map(byId);
const tables = new Map([...overview.querySelectorAll("table.rows")].map((table) => [table, new Table(table, sortBy)]));
const results = tables.get(byId("results"));
const resultRows = results?.rows ?? [];

// Its text is all that is said of it outside its table, but for the command.
function readFinding(node) {
  const title = node.closest("section").querySelector("h2");
  const textOf = (...parts) => parts.map((part) => part.textContent).join("\n").toLowerCase();
  const finding = {
    node,
    isOpen: node.open,
    table: tables.get(node.querySelector("table")),
    text: textOf(title, ...node.querySelectorAll(":scope > summary, :scope > .note, .id")),
    causes: textOf(...node.querySelectorAll(".cause-note")),
    commits: node.dataset.commits.toLowerCase().split(" "),
  };
  for (const row of finding.table.rows) row.finding = finding;
  return finding;
}

const sections = [...overview.querySelectorAll(".groups")].map((holder) => ({
  section: holder.parentNode,
  findings: [...holder.children].map(readFinding),
  pager: new Pager(holder, holder, "finding"),
}));
const allFindings = sections.flatMap(({ findings }) => findings);
const changeRows = allFindings.flatMap(({ table }) => table.rows);
const galleries = [...overview.querySelectorAll(".gallery")].map((section) => ({
  section,
  title: section.querySelector("h2").textContent,
  previews: [...section.querySelector(".previews").children],
  table: tables.get(section.querySelector("table.rows")),
}));
const pagers = [...tables.values(), ...sections].map(({ pager }) => pager);
let listed = null;

function sortBy(sort) {
  Address.update({ sort });
  showLists();
}

// Shows what matches, and returns how many findings, rows and pictures that is.
function showMatches(matches, sort, hasEveryRank, unfold) {
  const counts = { findings: 0, rows: results?.show(matches, sort, hasEveryRank) ?? 0, pictures: 0 };
  if (results) results.node.closest("section").hidden = counts.rows === 0;
  for (const { section, findings, pager } of sections) {
    const found = findings.filter(({ table }) => table.show(matches, sort, hasEveryRank) > 0);
    found.forEach(unfold);
    pager.show(found.map(({ node }) => node));
    section.hidden = found.length === 0;
    section.querySelector("h2").dataset.count = found.length;
    counts.findings += found.length;
  }
  for (const { section, title, previews, table } of galleries) {
    // A picture is found with any of its tests.
    const isFound = (name, rows) => rows.some((at) => matches(resultRows[at], `${title}\n${name}`.toLowerCase()));
    for (const preview of previews) preview.hidden = !isFound(preview.dataset.name, relatedRows(preview));
    const inTable = table?.show((row) => isFound(row.text, row.related), sort) ?? 0;
    if (table) table.node.hidden = inTable === 0;
    section.hidden = inTable === 0 && previews.every(({ hidden }) => hidden);
    if (!section.hidden) counts.pictures += 1;
  }
  return counts;
}

function showCounts({ findings, rows }) {
  const part = (count, all, noun) => (count < all ? `${count} of ` : "") + counted(all, noun);
  const parts = [part(rows, resultRows.length, "row")];
  if (allFindings.length > 0) parts.unshift(part(findings, allFindings.length, "finding"));
  byId("count").textContent = parts.join(", ");
}

function showLists(limits) {
  const { filter: text = "", sort = "", ranks } = Address.read();
  const wanted = JSON.stringify([text, sort, ranks, limits ?? pagers.map(({ limit }) => limit)]);
  if (wanted === listed) return;
  const isOtherFilter = text !== JSON.parse(listed)?.[0];
  pagers.forEach((pager, at) => (pager.limit = limits?.[at] ?? (isOtherFilter ? pager.atFirst : pager.limit)));
  listed = JSON.stringify([text, sort, ranks, pagers.map(({ limit }) => limit)]);
  if (filter.value !== text) filter.value = text;
  byId("ranks").checked = ranks === "all";
  lists.classList.toggle("filtered", text !== "");

  const unfold = ({ node, isOpen }) => isOtherFilter && (node.open = isOpen || text !== "");
  const show = (isLoose) => showMatches(matcher(text, isLoose, resultRows, changeRows), sort, ranks === "all", unfold);
  const isEmpty = (counts) => text !== "" && Object.values(counts).every((count) => count === 0);
  let counts = show(false);
  let outcome = "";
  // A word that is still being typed may be half a number, or look like a badge.
  if (isEmpty(counts)) {
    counts = show(true);
    outcome = isEmpty(counts) ? `Nothing matches “${text}”.` : `No exact match for “${text}”. These rows contain it.`;
  }
  Object.assign(byId("outcome"), { textContent: outcome, hidden: outcome === "" });
  showCounts(counts);
}

filter.oninput = () => {
  Address.update({ filter: filter.value });
  showLists();
  // The filter stays in sight while the page scrolls, and what it finds begins right below it.
  const { top } = lists.getBoundingClientRect();
  if (top < 0) scrollBy(0, top);
};

byId("ranks").parentNode.hidden = ![...tables.values()].some(({ hasJobs }) => hasJobs);
byId("ranks").onchange = ({ target }) => {
  Address.update({ ranks: target.checked && "all" });
  showLists();
};

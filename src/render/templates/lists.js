// Shows the first of some items, and more on demand. Only those are in the document, which keeps it quick.
class Pager {
  constructor(container, holder, noun) {
    Object.assign(this, { container, noun, atFirst: Number(holder.dataset.limit) });
    this.limit = this.atFirst;
    const more = (count) => () => {
      const next = this.items[this.limit];
      this.limit += count();
      this.show(this.items);
      next.querySelector("summary, a")?.focus({ preventScroll: true });
    };
    this.status = element("span", { className: "note" });
    this.buttons = [button("Show more", more(() => 4 * this.atFirst)), button("Show all", more(() => this.items.length))];
    this.bar = element("p", { className: "more" }, ...this.buttons, this.status);
    (holder.closest(".wide") ?? holder).after(this.bar);
  }

  show(items) {
    this.items = items;
    const shown = document.createDocumentFragment();
    // A button would take as much room as the last item or two.
    const count = items.length <= this.limit + 2 ? items.length : this.limit;
    for (const item of items.slice(0, count)) shown.append(Object.assign(item, { hidden: false }));
    this.container.replaceChildren(shown);
    const rest = items.length - count;
    this.bar.hidden = rest <= 0;
    this.buttons[0].hidden = rest <= 4 * this.atFirst;
    this.status.textContent = counted(rest, `more ${this.noun}`);
  }
}

// The numbers of the rows of the main table that something concerns.
const relatedRows = ({ dataset }) => dataset.rows?.match(/\d+/g)?.map(Number) ?? [];

class Row {
  constructor(node) {
    this.node = node;
  }

  textOf(isWanted) {
    return [...this.node.cells].filter(isWanted).map((cell) => cell.textContent).join("\n").toLowerCase();
  }

  // These are read when first needed, so that a large page opens sooner.
  get text() {
    return (this.knownText ??= this.textOf((cell) => !cell.classList.contains("n") && cell.firstChild?.nodeName !== "B"));
  }

  get figures() {
    return (this.knownFigures ??= this.textOf((cell) => cell.classList.contains("n")));
  }

  get related() {
    return (this.knownRelated ??= relatedRows(this.node));
  }

  get badges() {
    return (this.knownBadges ??= [...this.node.getElementsByTagName("b")].map((badge) => badge.textContent));
  }
}

class Table {
  // `onSort` gets a column's title, with a minus before it for the descending order.
  constructor(table, onSort) {
    this.node = table;
    this.hasJobs = table.querySelector("[data-folded]") !== null;
    this.headers = [...table.tHead.rows[0].cells];
    this.sorted = this.rows = [...table.tBodies[0].rows].map((row) => new Row(row));
    this.pager = new Pager(table.tBodies[0], table, "row");
    for (const [index, header] of this.headers.entries()) {
      const title = header.textContent;
      // On a phone there are no columns, so the style puts this before a figure.
      if (header.matches(".titled")) table.style.setProperty(`--title-${index + 1}`, JSON.stringify(`${title} `));
      if (header.matches(".picture, .notes") || this.rows.length < 2) continue;
      const next = () => ({ ascending: `-${title}`, descending: "" })[header.getAttribute("aria-sort")] ?? title;
      header.replaceChildren(button(title, () => onSort(next(), this)));
    }
  }

  sort(order) {
    if (order === this.order) return;
    this.order = order;
    const [sign, title] = order.startsWith("-") ? [-1, order.slice(1)] : [1, order];
    const column = this.headers.findIndex((header) => header.textContent === title);
    for (const header of this.headers) header.removeAttribute("aria-sort");
    this.sorted = this.rows;
    if (column < 0) return;
    this.headers[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const cells = this.rows.map((row) => row.node.cells[column]);
    const isNumber = cells.some((cell) => cell.dataset.v);
    const compare = isNumber ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const keys = cells.map((cell) => (isNumber ? Number(cell.dataset.v) : cell.textContent || NaN));
    // Empty cells come last either way.
    const [empty, filled] = [true, false].map((is) => [...keys.keys()].filter((at) => Number.isNaN(keys[at]) === is));
    filled.sort((a, b) => sign * compare(keys[a], keys[b]));
    this.sorted = [...filled, ...empty].map((at) => this.rows[at]);
  }

  // Returns how many rows match.
  show(matches = () => true, order = "", hasEveryRank = false) {
    this.sort(order);
    let nodes = this.sorted.filter((row) => matches(row)).map((row) => row.node);
    if (!hasEveryRank && this.hasJobs) {
      // If a job's worst rank does not match, the first that does stands for it.
      const shown = new Set(nodes.filter(({ dataset }) => !("folded" in dataset)).map(({ dataset }) => dataset.job));
      nodes = nodes.filter(({ dataset }) => !("folded" in dataset) || (!shown.has(dataset.job) && shown.add(dataset.job)));
    }
    this.pager.show(nodes);
    return nodes.length;
  }
}

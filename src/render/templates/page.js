const view = byId("view");
const pageTitle = document.title;

// The views

const views = new Map([...byId("unpacked").children].map((section) => [section.id, section.innerHTML]));
const packs = [...document.querySelectorAll(".pack")];
byId("unpacked").remove();

function loadScript(src) {
  return new Promise((resolve, reject) => {
    const onerror = () => reject(`${src} could not be loaded. Reload the page, which may have been rewritten.`);
    document.head.append(element("script", { src, onerror, onload: ({ target }) => resolve(target.pack) }));
  });
}

async function findView(key) {
  if (views.has(key) || packs.length === 0) return views.get(key);
  const hash = [...key].reduce((hash, letter) => Math.imul(hash ^ letter.charCodeAt(0), 0x01000193), 0x811c9dc5);
  const { dataset, textContent } = packs[(hash >>> 0) % packs.length];
  const bytes = Uint8Array.from(atob(textContent || (await loadScript(dataset.path))), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const parts = (await new Response(stream).text()).split("\0");
  for (let at = 1; at < parts.length; at += 2) views.set(parts[at - 1], parts[at]);
  return views.get(key);
}

const kindOf = (parts) => ["test", "scaling", "file"].find((kind) => kind in parts);
let shownKey = null;

// Returns false if the address changed while the view was loading.
async function showView(kind, name) {
  const [key, hash] = [`${kind}=${Address.encode(name)}`, location.hash];
  if (key === shownKey) return true;
  let problem = "This page has nothing of that name.";
  const html = await findView(key).catch((error) => void (problem = String(error)));
  if (hash !== location.hash) return false;
  if (html === undefined) view.replaceChildren(element("h2", {}, name), element("p", { className: "warn" }, problem));
  else view.innerHTML = html;
  for (const table of view.querySelectorAll("table.rows")) new Table(table, (order, it) => it.show(undefined, order)).show();
  makeLinesPickable(view);
  shownKey = html === undefined ? null : key;
  return true;
}

// Moving between them

function focusOn(node, scrolls) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
  if (scrolls) node.scrollIntoView();
}

const linksTo = (href) => [...document.links].filter((link) => link.getAttribute("href") === href && !link.closest("[hidden]"));

// Shows what the address says. A step of the browser's history keeps what the address does not.
async function show(isFirst) {
  const [parts, left] = [Address.read(), history.state?.left];
  const kind = kindOf(parts);
  if (kind && !(await showView(kind, parts[kind]))) return;
  overview.hidden = Boolean(kind);
  view.hidden = byId("back").hidden = !kind;
  document.title = kind ? `${parts[kind]} – ${pageTitle}` : pageTitle;
  if (!kind) showLists(left?.limits);
  const chart = byId("picture") && showTrends(kind ? view : overview);
  const section = !kind && byId(`section=${parts.section}`);
  if (left) {
    const link = linksTo(left.href)[left.index];
    link?.closest("details")?.toggleAttribute("open", true);
    link?.focus({ preventScroll: true });
    scrollTo(0, left.scroll);
  } else if (kind) {
    scrollTo(0, 0);
    focusOn(chart || view.querySelector("h2"));
    chart?.closest("figure").scrollIntoView({ block: "nearest" });
  } else if (section) {
    focusOn(section, true);
  } else if (!isFirst) {
    filter.focus({ preventScroll: true });
    // A count in the banner has set the filter, and what that finds may lie below the screen.
    if (parts.filter) scrollBy(0, lists.getBoundingClientRect().top);
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  Address.write();
  const href = link.getAttribute("href");
  const left = { href, index: linksTo(href).indexOf(link), scroll: scrollY, limits: pagers.map(({ limit }) => limit) };
  history.replaceState({ ...history.state, left }, "");
  // The link to the overview returns to the place that was left there.
  const origin = overview.hidden ? history.state?.origin : left;
  const [{ filter, sort, ranks }, target] = [Address.read(), Address.read(href)];
  const parts = { ...target, filter: target.filter ?? filter, sort, ranks };
  history.pushState(href === "#" ? { left: origin } : { origin }, "", Address.spell(parts));
  show();
});

byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};

// A page that is no longer rewritten must not pass for this morning's.
for (const fact of overview.querySelectorAll("[data-time]")) {
  const hours = Math.floor((Date.now() - fact.dataset.time) / 3.6e6);
  if (hours >= 2) fact.append(` (${hours < 48 ? `${hours} hours` : `${Math.floor(hours / 24)} days`} ago)`);
}

history.scrollRestoration = "manual";
byId("tools").hidden = byId("theme").hidden = false;
byId("picture")?.removeAttribute("hidden");
makeLinesPickable(overview);
window.onpopstate = () => {
  Address.pending = null;
  show();
};
show(true);

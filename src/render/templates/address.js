// What follows the # holds all that a link must bring back: the view, the filter, the sort and the zoom.
const Address = {
  read: (hash = Address.pending ?? location.hash) => Object.fromEntries(new URLSearchParams(hash.slice(1))),

  // It must agree with address.rs, since a view is found by its encoded name.
  encode: (text) =>
    encodeURIComponent(text.toWellFormed())
      .replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`)
      .replace(/%(3A|2F|2C|3D|40)/g, (code) => decodeURIComponent(code)),

  spell: (parts) =>
    "#" +
    Object.entries(parts)
      .filter(([key, value]) => value || (key === "test" && value === ""))
      .map(([key, value]) => `${key}=${Address.encode(value)}`)
      .join("&"),

  // Changes some parts, without a step that Back would have to undo.
  // Browsers ignore a page that does so too often, as a held key would.
  update(parts) {
    this.pending = this.spell({ ...this.read(), ...parts });
    this.writes = this.writes.filter((time) => time > performance.now() - 10_000);
    clearTimeout(this.timer);
    if (this.writes.length < 50) this.write();
    else this.timer = setTimeout(() => this.write(), 300);
  },

  write() {
    if (!this.pending) return;
    history.replaceState(history.state, "", this.pending);
    this.writes.push(performance.now());
    this.pending = null;
  },

  writes: [],
};

const byId = (id) => document.getElementById(id);

// Its children are nodes or text, and never markup.
function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

const button = (text, onclick) => element("button", { type: "button", onclick }, text);

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

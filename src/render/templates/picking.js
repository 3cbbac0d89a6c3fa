// Lets the reader pick one line out of a chart, by the line itself or by its entry in the legend.
function makeLinesPickable(root) {
  for (const chart of root.querySelectorAll(".fluid:has(.graph ~ .graph)")) {
    const parts = [...chart.querySelectorAll("[data-pen]")];
    const entries = parts.filter((part) => part.matches(".entry"));
    let picked = null;
    const stress = (pen) => parts.forEach((part) => part.classList.toggle("dimmed", pen !== null && part.dataset.pen !== pen));
    const pick = (pen) => {
      picked = pen === picked ? null : pen;
      for (const entry of entries) entry.setAttribute("aria-pressed", entry.dataset.pen === picked);
      stress(picked);
    };
    const penOf = ({ target }) => target.closest("[data-pen]")?.dataset.pen ?? null;
    // The parts of an image cannot be reached.
    chart.setAttribute("role", "group");
    for (const entry of entries) {
      entry.setAttribute("role", "button");
      entry.setAttribute("tabindex", 0);
    }
    pick(null);
    chart.onclick = (event) => pick(penOf(event));
    chart.onpointerover = (event) => stress(picked ?? penOf(event));
    chart.onpointerleave = () => stress(picked);
    chart.onkeydown = (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      pick(penOf(event));
    };
  }
}

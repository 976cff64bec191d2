// Ways to make a table fit, the mildest first. Each is a class in the style sheet.
const SQUEEZES = ["wide", "wrapped", "broken"];

function fitTable(table) {
  const box = table.querySelector(".scroll");
  const isClipped = () => box.scrollWidth > box.clientWidth;
  table.classList.remove(...SQUEEZES, "scrolls");
  for (const squeeze of SQUEEZES) {
    if (isClipped()) table.classList.add(squeeze);
  }
  table.classList.toggle("scrolls", isClipped());
}

const tables = document.querySelectorAll("details");
for (const table of tables) {
  fitTable(table);
  table.addEventListener("toggle", () => fitTable(table));
}
addEventListener("resize", () => tables.forEach(fitTable));
document.querySelectorAll("figure").forEach(setUpChart);

// Paper is narrower than a screen, and has nothing to click open.
addEventListener("beforeprint", () => tables.forEach((table) => (table.open = true)));
matchMedia("print").addEventListener("change", () => {
  tables.forEach(fitTable);
  document.querySelectorAll(".chart").forEach((chart) => Plotly.relayout(chart, { autosize: true }));
});

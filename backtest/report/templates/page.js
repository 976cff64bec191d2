function setUp(figure) {
  const chart = figure.querySelector(".chart");
  const select = figure.querySelector("select");

  function draw() {
    const options = JSON.parse(figure.querySelector("script").textContent);
    const { data, layout } = options[select ? select.selectedIndex : 0];
    Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false });
  }

  select?.addEventListener("change", draw);
  draw();
}

document.querySelectorAll("figure").forEach(setUp);

// Paper is narrower than a screen, and has nothing to click open.
const charts = document.querySelectorAll(".chart");
matchMedia("print").addEventListener("change", () => charts.forEach((chart) => Plotly.relayout(chart, { autosize: true })));
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((table) => (table.open = true)));

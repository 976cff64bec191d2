const PLOTLY_OPTIONS = {
  responsive: true,
  displayModeBar: false,
  doubleClick: false,
  showTips: false,
  showAxisRangeEntryBoxes: false,
};

function setUpChart(figure) {
  const chart = figure.querySelector(".chart");
  const select = figure.querySelector("select");
  const zoom = figure.querySelector(".zoom");
  const reset = figure.querySelector(".reset");

  function letFingerZoom(allowed) {
    zoom.ariaPressed = allowed;
    zoom.textContent = allowed ? "Drag a box" : "Zoom";
  }

  function draw() {
    const options = JSON.parse(figure.querySelector("script").textContent);
    const { data, layout } = options[select ? select.selectedIndex : 0];
    // Plotly lets a chart follow its box's width only if the box sets the height too.
    const { height, ...fluid } = layout;
    chart.style.height = height ? `${height}px` : "";
    reset.hidden = true;
    letFingerZoom(false);
    Plotly.newPlot(chart, data, fluid, PLOTLY_OPTIONS);
    chart.on("plotly_doubleclick", () => setTimeout(draw));
    chart.on("plotly_click", ({ points }) => {
      const detail = points[0].pointIndex;
      figure.dispatchEvent(new CustomEvent("pointchosen", { bubbles: true, detail }));
    });
    chart.on("plotly_relayout", (changes) => {
      if (Object.keys(changes).some((key) => key.includes(".range"))) {
        reset.hidden = false;
        letFingerZoom(false);
      }
    });
  }

  // Plotly stops the page from scrolling under any touch that reaches it. A tap still shows
  // values, since the browser repeats it as a mouse would make it.
  function keepTouchFromPlotly(touch) {
    if (zoom.ariaPressed !== "true") touch.stopPropagation();
  }

  chart.addEventListener("touchstart", keepTouchFromPlotly, { capture: true, passive: true });
  zoom.addEventListener("click", () => letFingerZoom(zoom.ariaPressed !== "true"));
  reset.addEventListener("click", draw);
  select?.addEventListener("change", draw);
  draw();
}

// Adding, changing and removing conditions. The server writes all of their SQL.
import { onClick, onEntered, onSlid } from "./controls.js";
import { abandon, ask, attempt, byId, fill, show } from "./server.js";
import { changes, price, priced, track } from "./strategy.js";

let edits = Promise.resolve();
let editorsFilter = null; // the filter that the open editor shows a part of

function goodFilter() {
  const box = byId("filter");
  return box.ariaInvalid === "true" ? (priced?.filter ?? "") : box.value;
}

// Edits wait their turn, so that each starts from the filter that the last one left.
function edit(fields, isByEditor = false) {
  const apply = async () => {
    const { filter } = await ask("edit", [["filter", goodFilter()], ...fields]);
    if (isByEditor) editorsFilter = filter;
    price({ filter });
  };
  edits = edits.then(() => attempt(apply, (isByEditor && byId("editor-error")) || undefined));
  track(edits);
}

function closeEditor() {
  abandon("editor");
  fill("editor", "");
  byId("column").value = "";
}

async function openEditor(column) {
  const filter = goodFilter();
  show(await ask("editor", { column, filter }));
  editorsFilter = filter;
  byId("column").value = column;
  byId("editor-done").addEventListener("click", () => {
    closeEditor();
    byId("column").focus();
  });
  if (byId("low")) setUpRange(column);
  else setUpValues(column);
}

function setUpValues(column) {
  const editor = byId("editor").firstElementChild;
  editor.addEventListener("change", () => {
    const ticked = [...editor.querySelectorAll(":checked")].map((box) => ["value", box.value]);
    edit([["column", column], ...ticked], true);
  });
}

function setUpRange(column) {
  const [low, high] = ["low", "high"].map(byId);
  const apply = () => edit(Object.entries({ column, low: low.value, high: high.value }), true);
  for (const box of [low, high]) onEntered(box, apply);
  if (byId("low-slider")) setUpSliders(low, high, apply);
}

// A slider stands between two of the histogram's bars. At its own end, it sets no limit.
function setUpSliders(low, high, apply) {
  const bars = [...byId("editor").querySelectorAll(".histogram i")];
  const [lowSlider, highSlider] = ["low-slider", "high-slider"].map(byId);
  const lows = bars.map((bar) => Number(bar.dataset.low || -Infinity));

  function shade() {
    const isOutside = (at) => at < lowSlider.valueAsNumber || at >= highSlider.valueAsNumber;
    bars.forEach((bar, at) => bar.classList.toggle("outside", isOutside(at)));
    lowSlider.ariaValueText = low.value || "any";
    highSlider.ariaValueText = high.value || "any";
  }

  function followBoxes() {
    lowSlider.value = lows.filter((end) => end < Number(low.value || -Infinity)).length;
    highSlider.value = lows.filter((end) => end < Number(high.value || Infinity)).length;
    shade();
  }

  lowSlider.addEventListener("input", () => {
    const at = Math.max(Math.min(lowSlider.valueAsNumber, highSlider.valueAsNumber - 1), 0);
    lowSlider.value = at;
    low.value = at > 0 ? bars[at].dataset.low : "";
    shade();
  });
  highSlider.addEventListener("input", () => {
    const at = Math.max(highSlider.valueAsNumber, lowSlider.valueAsNumber + 1);
    highSlider.value = at;
    high.value = at < bars.length ? bars[at].dataset.low : "";
    shade();
  });
  for (const slider of [lowSlider, highSlider]) onSlid(slider, apply);
  for (const box of [low, high]) box.addEventListener("input", followBoxes);
  followBoxes();
}

byId("column").addEventListener("change", ({ target }) => {
  if (target.value) attempt(() => openEditor(target.value));
  else closeEditor();
});
onClick("column", (column) =>
  attempt(async () => {
    await openEditor(column);
    byId("editor").querySelector("input")?.focus();
  }),
);
onClick("add", (condition) => edit([["add", condition]]));
onClick("remove", (condition) => edit([["remove", condition]]));

// A bar does what its row does in the table below the chart.
document.addEventListener("pointchosen", ({ target, detail }) => {
  const row = target.closest(".returns")?.querySelectorAll("tbody tr")[detail];
  row?.querySelector("[data-add]")?.click();
});

// The filter may change under an open editor: by a step back, a bar, or SQL.
changes.addEventListener("priced", () => {
  const column = byId("editor").firstElementChild?.dataset.editing;
  if (column && editorsFilter !== goodFilter()) attempt(() => openEditor(column));
});

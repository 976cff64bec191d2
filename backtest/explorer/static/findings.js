// All that follows the figures: the charts, the pins, the picks and saving.
import { onClick } from "./controls.js";
import { Overtaken, abandon, ask, attempt, byId, fill, show } from "./server.js";
import { changes, price, priced, settled } from "./strategy.js";

const picksView = { sort: "issued", descending: "", page: 0 };
const PARTS = {
  vintages: () => ["returns", { by: "vintage" }],
  slices: () => ["returns", { by: byId("by").value }],
  pins: () => ["pins", {}],
  picks: () => ["picks", picksView],
};

async function refresh(id) {
  if (!priced) return;
  const [path, fields] = PARTS[id]();
  byId(id).ariaBusy = true;
  try {
    fill(id, (await ask(path, { ...priced, ...fields }, id)).html);
  } catch (error) {
    if (error instanceof Overtaken) return;
    fill(id, '<p class="error" role="alert"></p>');
    byId(id).firstChild.textContent = error.message;
  }
}

// One part at a time, so that little work stands in the way of the next strategy's figures.
changes.addEventListener("priced", async () => {
  const strategy = priced;
  const parts = Object.keys(PARTS);
  abandon(...parts);
  picksView.page = 0;
  for (const id of parts) byId(id).ariaBusy = true;
  for (const id of ["saved", "save-error", "pin-said"]) fill(id, "");
  for (const id of parts) {
    if (priced === strategy && byId(id).ariaBusy === "true") await refresh(id);
  }
});

byId("by").addEventListener("change", () => refresh("slices"));
onClick("picks", (view) => {
  Object.assign(picksView, JSON.parse(view));
  refresh("picks");
});

onClick("pick", (loan) => {
  fill("pick", '<p role="status"></p>');
  byId("pick-dialog").showModal();
  const saying = byId("pick").firstChild;
  attempt(async () => {
    saying.textContent = "Working out why it was picked…";
    show(await ask("pick", { ...priced, loan }));
  }, saying);
});

// A new pin may take an old one's name, so the revealed figures go when the pins change.
function pinsChanged() {
  abandon("reveal");
  fill("revealed", "");
  return refresh("pins");
}
byId("pin").addEventListener("click", () =>
  attempt(async () => {
    const { name } = await ask("pin", await settled(), Symbol());
    byId("pin-said").textContent = `Pinned as "${name}".`;
    await pinsChanged();
  }),
);
onClick("unpin", (name) =>
  attempt(async () => {
    await ask("unpin", { name }, Symbol());
    await pinsChanged();
  }),
);
onClick("go", (fields) => price(JSON.parse(fields)));

function reveal() {
  fill("revealed", '<p role="status"></p>');
  const saying = byId("revealed").firstChild;
  attempt(async () => {
    saying.textContent = "Pricing the sealed months…";
    show(await ask("reveal", {}));
    byId("revealed").focus();
    price({}, { isStep: false }); // so that every part says that the seal is open
  }, saying);
}
byId("pins").addEventListener("click", ({ target }) => {
  if (target.id !== "reveal") return;
  if ("isOpen" in target.dataset) reveal();
  else byId("reveal-dialog").showModal();
});
byId("reveal-now").addEventListener("click", reveal);

byId("save").addEventListener("submit", (submit) => {
  submit.preventDefault();
  const fields = { name: byId("save-name").value, kind: submit.submitter.value };
  attempt(async () => {
    fill("saved", "<p>Saving…</p>");
    try {
      show(await ask("save", { ...(await settled()), ...fields }));
    } catch (error) {
      fill("saved", "");
      throw error;
    }
  }, byId("save-error"));
});

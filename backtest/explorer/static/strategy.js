// The strategy's boxes, its figures, and its place in the address and the browser's history.
import { Refusal, ask, attempt, byId, settings, show } from "./server.js";

export const own = JSON.parse(settings.own);
export const NAMES = Object.keys(own);
export const changes = new EventTarget(); // tells of each strategy "priced"
export let priced = null; // the last good strategy, which is the one that the figures are of

const underWay = new Set(); // changes whose figures have not come yet
const inBoxes = () => Object.fromEntries(NAMES.map((name) => [name, byId(name).value]));
const stepsTaken = () => history.state?.steps ?? 0;

function addressOf(fields) {
  const given = NAMES.filter((name) => fields[name]).map((name) => [name, fields[name]]);
  return `?${new URLSearchParams([["run", settings.run], ...given])}`;
}

export function inAddress() {
  const address = new URLSearchParams(location.search);
  if (!NAMES.some((name) => address.has(name))) return own;
  return Object.fromEntries(NAMES.map((name) => [name, address.get(name) ?? ""]));
}

function remember(fields, isStep) {
  const address = addressOf(fields);
  if (isStep && address !== location.search) {
    history.pushState({ steps: stepsTaken() + 1 }, "", address);
  } else {
    history.replaceState(history.state, "", address);
  }
  byId("back").ariaDisabled = stepsTaken() === 0;
}

// Shows a refusal beside the box at fault, and clears every other box's.
function mark(refusal) {
  for (const name of NAMES) {
    const isAtFault = refusal?.key === name;
    byId(name).ariaInvalid = isAtFault;
    byId(`${name}-error`).textContent = isAtFault ? refusal.message : "";
  }
}

async function figuresOf(fields) {
  byId("figures").ariaBusy = true;
  try {
    return await ask("figures", fields);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    byId("figures").ariaBusy = false;
    mark(error);
    if (!NAMES.includes(error.key)) throw error;
    const kept = priced ? " The figures are those of the last good strategy." : "";
    throw new Refusal({ error: `The ${error.key} needs mending.${kept}` });
  }
}

// Puts any `fields` in their boxes, and prices what the boxes then say.
export function price(fields = {}, { isStep = true } = {}) {
  for (const [name, text] of Object.entries(fields)) byId(name).value = text;
  byId("share-slider").value = parseFloat(byId("share").value) || 100;
  const pricing = attempt(async () => {
    const answer = await figuresOf(inBoxes());
    priced = answer.fields;
    mark(null);
    show(answer);
    remember(priced, isStep);
    changes.dispatchEvent(new Event("priced"));
  });
  track(pricing);
}

export function track(change) {
  underWay.add(change);
  change.finally(() => underWay.delete(change));
}

// The strategy to pin or save. The click that asks for it may itself have applied a box.
export async function settled() {
  while (underWay.size) await Promise.allSettled(underWay);
  if (!priced || NAMES.some((name) => byId(name).ariaInvalid === "true")) {
    throw new Refusal({ error: "Mend the strategy first: one of its boxes shows an error." });
  }
  return priced;
}

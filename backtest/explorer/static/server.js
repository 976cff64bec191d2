// Asks the server, which answers with HTML for parts of the page, and shows those parts.
export const byId = (id) => document.getElementById(id);
export const settings = document.querySelector(".bench").dataset;

const UNREACHABLE = "The server does not answer. Start `backtest explore` again, then reload.";
const newest = new Map(); // the latest question on each topic
let plotly;

// Why there is no answer. `key` names the box at fault, if one is.
export class Refusal extends Error {
  constructor({ error, key }) {
    super(error);
    this.key = key;
  }
}

// Thrown in place of an answer that is no longer wanted, to end whatever waited for it.
export class Overtaken extends Error {}

export function abandon(...topics) {
  for (const topic of topics) newest.get(topic)?.abort();
}

// A question overtakes any earlier one on its topic, so a slow answer never replaces a newer one.
export async function ask(path, fields, topic = path) {
  abandon(topic);
  const question = new AbortController();
  newest.set(topic, question);
  let answer;
  try {
    const response = await fetch(`/workbench/${path}?${new URLSearchParams({ run: settings.run })}`, {
      method: "POST",
      body: new URLSearchParams(fields),
      signal: question.signal,
    });
    answer = await response.json();
  } catch {
    answer = { error: UNREACHABLE };
  }
  if (question.signal.aborted) throw new Overtaken();
  if (answer.error) throw new Refusal(answer);
  return answer;
}

// Runs a user's action, and shows any refusal in `place`.
export async function attempt(action, place = byId("trouble")) {
  place.textContent = "";
  try {
    await action();
  } catch (error) {
    if (error instanceof Refusal) place.textContent = error.message;
    else if (!(error instanceof Overtaken)) throw error;
  }
}

// Replaces a part's content. The focus stays on the same control, or else on the part.
export function fill(id, html) {
  const part = byId(id);
  const focused = part.contains(document.activeElement) && document.activeElement;
  const wasUnfolded = part.querySelector("details")?.open;
  part.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  part.innerHTML = html;
  part.ariaBusy = false;
  if (wasUnfolded) part.querySelector("details")?.setAttribute("open", "");
  if (focused) (byId(focused.id) ?? part).focus({ preventScroll: true });
  if (part.querySelector("figure")) draw(part.querySelectorAll("figure"));
}

export function show(answer) {
  for (const [id, html] of Object.entries(answer.parts)) fill(id, html);
}

// Plotly is large, so it is loaded only once the first figures are on the page.
async function draw(figures) {
  plotly ??= new Promise((loaded) => {
    const script = Object.assign(document.createElement("script"), { src: settings.plotly });
    script.addEventListener("load", loaded);
    document.head.append(script);
  });
  await plotly;
  for (const figure of figures) {
    if (figure.isConnected) setUpChart(figure);
  }
}

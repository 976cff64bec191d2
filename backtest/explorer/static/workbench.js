// Joins the strategy's controls to its figures, and prices the strategy in the address.
import "./conditions.js";
import "./findings.js";
import { onClick, onEntered, onSlid } from "./controls.js";
import { byId } from "./server.js";
import { NAMES, inAddress, own, price } from "./strategy.js";

const followAddress = () => price(inAddress(), { isStep: false });

for (const name of NAMES) onEntered(byId(name), price);
onClick("rank", (rank) => price({ rank }));

const slider = byId("share-slider");
slider.addEventListener("input", () => (byId("share").value = slider.value));
onSlid(slider, price);

byId("restart").addEventListener("click", () => price(own));
byId("back").addEventListener("click", ({ target }) => {
  if (target.ariaDisabled !== "true") history.back();
});
addEventListener("popstate", followAddress);
followAddress();

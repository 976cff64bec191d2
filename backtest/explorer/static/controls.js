// Each strategy priced counts as a try, so a control acts only once its user has settled.
const PAUSE_MILLISECONDS = 700;

// Calls `action(value)` for a click on anything that has the attribute `data-<name>`.
export function onClick(name, action) {
  document.addEventListener("click", (click) => {
    const control = click.target.closest(`[data-${name}]`);
    if (!control || click.ctrlKey || click.metaKey || click.shiftKey) return;
    click.preventDefault();
    action(control.dataset[name]);
  });
}

// A box acts on Enter, or when it is left after a change.
export function onEntered(box, action) {
  let isEdited = false;
  const act = () => {
    isEdited = false;
    action();
  };
  box.addEventListener("input", () => (isEdited = true));
  box.addEventListener("change", () => isEdited && act());
  box.addEventListener("keydown", (key) => {
    if (key.key !== "Enter" || key.shiftKey || key.isComposing) return;
    key.preventDefault();
    act();
  });
}

// A slider acts when it is let go. Each arrow key is a change too, so keys wait for a pause.
export function onSlid(slider, action) {
  let isByKey = false;
  let pause = null;
  const act = () => {
    clearTimeout(pause);
    pause = null;
    action();
  };
  slider.addEventListener("pointerdown", () => (isByKey = false));
  slider.addEventListener("keydown", (key) => {
    isByKey = true;
    if (key.key === "Enter" && pause) act();
  });
  slider.addEventListener("blur", () => pause && act());
  slider.addEventListener("change", () => {
    clearTimeout(pause);
    if (isByKey) pause = setTimeout(act, PAUSE_MILLISECONDS);
    else act();
  });
}

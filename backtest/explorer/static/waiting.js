// A link or button that may take seconds to answer says so once it is pressed.
for (const control of document.querySelectorAll("[data-waiting]")) {
  const label = control.textContent;
  control.addEventListener("click", (click) => {
    const opensElsewhere = click.ctrlKey || click.metaKey || click.shiftKey;
    if (!opensElsewhere) control.textContent = control.dataset.waiting;
  });
  addEventListener("pageshow", () => (control.textContent = label));
}

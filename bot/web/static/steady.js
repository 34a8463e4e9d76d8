// Changing the page without changing what a click or a key press was meant for.

const GUARD_MS = 800;
const BUTTONS = ".choices button";
const guards = new WeakMap();
let pressedTooSoon = null;

// Runs `change`. Focus stays where it was, and each button that appeared or moved ignores clicks for a moment.
export function steadily(change) {
  const before = places();
  const focused = document.activeElement;
  const home = focused.closest(".entry, #reply, [data-live]");
  change();
  if (document.activeElement === document.body && focused !== document.body) refocus(focused, home && document.getElementById(home.id));
  for (const [button, place] of places()) if (before.get(button) !== place) guard(button);
}

function places() {
  // The reply panel floats over the cards, so when it changes size any button may have been uncovered.
  const cover = document.getElementById("reply").offsetHeight;
  const placeOf = ({ x, y }) => `${Math.round(x)} ${Math.round(y)} ${cover}`;
  const buttons = [...document.querySelectorAll(BUTTONS)];
  return new Map(buttons.map((button) => [button, placeOf(button.getBoundingClientRect())]));
}

// Never to a different button: a second Enter must not confirm what the first one only asked about.
function refocus(focused, home) {
  const isTwin = (other) => (focused.id ? other.id === focused.id : focused.value && other.value === focused.value);
  const twin = [...(home?.querySelectorAll("button, [id]") ?? [])].find(isTwin);
  (focused.isConnected ? focused : twin || home)?.focus({ preventScroll: true });
}

function guard(button) {
  button.ariaDisabled = "true";
  clearTimeout(guards.get(button));
  guards.set(button, setTimeout(() => (button.ariaDisabled = null), GUARD_MS));
}

addEventListener("pointerdown", ({ target }) => (pressedTooSoon = target.closest("[aria-disabled]")));

addEventListener("click", (event) => {
  // The keyboard follows focus, not position, so only a pointer can be misled.
  const button = event.detail && event.target.closest(BUTTONS);
  if (button && (button.ariaDisabled || button === pressedTooSoon)) event.preventDefault();
});

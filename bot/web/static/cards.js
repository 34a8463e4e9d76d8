// Bringing the cards on the page into line with a fresh copy of it.

import { steadily } from "./steady.js";

const LINGER_MS = 6000;
const waiting = document.getElementById("waiting");
const earlier = document.getElementById("earlier");
const mouse = matchMedia("(hover: hover)");
// The cards that were settled in plain sight, and when each may leave its place.
const lingering = new Map();
let latest;

export function showCards(page) {
  latest = page;
  for (const entry of document.querySelectorAll(".entry")) revise(entry, page.getElementById(entry.id));
  showWaiting([...page.getElementById("waiting").children]);
  showEarlier([...page.getElementById("earlier").children]);
  localizeTimes();
}

export function localizeTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const day = at.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
    time.textContent = at.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
    time.title = at.toLocaleString();
  }
}

const hasForm = (entry) => entry.querySelector(".slot .form");

function adopt(fresh) {
  const entry = fresh.cloneNode(true);
  entry.querySelector(".slot").replaceChildren();
  return entry;
}

// Only the content is replaced. A form beneath it keeps its text and its caret.
function revise(entry, fresh) {
  if (!fresh || fresh.dataset.version === entry.dataset.version) return;
  if (entry.parentNode === waiting && fresh.parentNode.id !== "waiting") linger(entry);
  entry.dataset.version = fresh.dataset.version;
  entry.querySelector(".content").replaceWith(fresh.querySelector(".content").cloneNode(true));
}

function linger(entry) {
  if (lingering.has(entry)) return;
  entry.style.minHeight = `${entry.getBoundingClientRect().height}px`;
  entry.querySelectorAll(".content button").forEach((button) => (button.disabled = true));
  lingering.set(entry, performance.now() + LINGER_MS);
  setTimeout(tidy, LINGER_MS + 50);
}

// New requests join at the end, and settled ones hold their place.
function showWaiting(wanted) {
  const ids = new Set(wanted.map((fresh) => fresh.id));
  for (const entry of [...waiting.children]) {
    if (ids.has(entry.id)) {
      if (lingering.delete(entry)) entry.replaceWith(adopt(latest.getElementById(entry.id)));
      continue;
    }
    linger(entry);
    const aiming = mouse.matches && waiting.matches(":hover");
    if (performance.now() < lingering.get(entry) || aiming || hasForm(entry)) continue;
    lingering.delete(entry);
    entry.style.minHeight = "";
    earlier.prepend(entry);
  }
  for (const fresh of wanted) {
    const entry = document.getElementById(fresh.id) ?? adopt(fresh);
    if (entry.parentNode !== waiting) waiting.append(entry);
  }
}

function showEarlier(wanted) {
  const ids = new Set(wanted.map((fresh) => fresh.id));
  for (const entry of [...earlier.children]) if (!ids.has(entry.id) && !hasForm(entry)) entry.remove();
  let next = earlier.firstElementChild;
  for (const fresh of wanted) {
    const entry = document.getElementById(fresh.id) ?? adopt(fresh);
    if (entry === next) next = next.nextElementSibling;
    else if (entry.parentNode !== waiting) earlier.insertBefore(entry, next);
  }
}

// A reply that is about a request follows that request's card.
export function reviseReply(page) {
  const reply = document.querySelector("[data-twin]");
  const fresh = reply && page.getElementById(reply.dataset.twin);
  if (!fresh || fresh.dataset.version === reply.dataset.version || reply.querySelector(".form")) return;
  reply.dataset.version = fresh.dataset.version;
  reply.replaceChildren(fresh.querySelector(".card").cloneNode(true));
}

export function tidy() {
  if (lingering.size) steadily(() => showCards(latest));
}

waiting?.addEventListener("pointerleave", () => setTimeout(tidy));

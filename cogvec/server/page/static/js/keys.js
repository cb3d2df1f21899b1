// The keys that work on the whole page.

import { toggleTheme } from "./theme.js";

const help = document.querySelector("#keys");
const tabs = [...document.querySelectorAll("nav a")];
const openDialog = () => document.querySelector("dialog[open]");

function stepLevel(step) {
  const levels = [...(openDialog() ?? document).querySelectorAll(".levels button")];
  levels[levels.findIndex((button) => button.ariaPressed === "true") + step]?.click();
}

function focusSearch() {
  const field = document.querySelector("#query");
  if (!field) return tabs[0].click();
  field.focus();
  field.select();
}

const ANYWHERE = { "[": () => stepLevel(-1), "]": () => stepLevel(1), t: toggleTheme };
const OUTSIDE_DIALOGS = {
  "/": focusSearch,
  "?": () => help.showModal(),
  ...Object.fromEntries(tabs.map((tab, place) => [place + 1, () => tab.click()])),
};

function onKey(event) {
  // Many keyboards need AltGr, which reports as Ctrl and Alt, or Option for a bracket.
  const isTyped = event.getModifierState("AltGraph") || (event.altKey && "[]".includes(event.key));
  if (!isTyped && (event.ctrlKey || event.metaKey || event.altKey)) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape" && !event.isComposing) event.target.blur();
    return;
  }
  const action = ANYWHERE[event.key] ?? (openDialog() ? null : OUTSIDE_DIALOGS[event.key]);
  if (action) {
    event.preventDefault();
    action();
  }
}

export function listenForKeys() {
  document.addEventListener("keydown", onKey);
  document.querySelector("#show-keys").addEventListener("click", () => help.showModal());
  help.querySelector("button").addEventListener("click", () => help.close());
}

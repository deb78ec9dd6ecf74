// Light or dark: the system's choice until the reader makes their own.

import { store } from "./view.js";

const NAME = "scrimmage-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export const theme = store();

function apply() {
  const current = localStorage.getItem(NAME) ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = current;
  theme.set(current);
}

export function chooseTheme(name) {
  localStorage.setItem(NAME, name);
  apply();
}

system.addEventListener("change", apply);
addEventListener("storage", apply);
apply();

/** A canvas can't use CSS variables, so it asks for their value. */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

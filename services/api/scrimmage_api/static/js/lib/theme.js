// Light or dark: the system's choice until the reader makes their own.

const NAME = "scrimmage-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function installTheme(button) {
  const current = () => localStorage.getItem(NAME) ?? (system.matches ? "dark" : "light");
  const other = () => (current() === "dark" ? "light" : "dark");

  function apply() {
    document.documentElement.dataset.theme = current();
    button.title = button.ariaLabel = `Switch to the ${other()} theme`;
    dispatchEvent(new Event("themechange"));
  }

  button.addEventListener("click", () => {
    localStorage.setItem(NAME, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

/** A canvas can't use CSS variables, so it asks for their value. */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

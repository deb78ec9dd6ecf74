// A modal. It stands outside the page, so it stays open whatever a refresh does to its opener.

import { apiKey } from "../lib/key.js";
import { address } from "../lib/router.js";
import { html, render } from "../lib/view.js";

/** Resolves with the value of the button that closed it, or "" after Escape. */
export function dialog(kind, title, content) {
  const element = Object.assign(document.createElement("dialog"), {
    className: kind,
    ariaLabel: title,
  });
  const form = html`<form method="dialog">
    <header>
      <h2>${title}</h2>
      <button class="quiet" aria-label="Close">✕</button>
    </header>
    ${content}
  </form>`;
  render(form, document.body.appendChild(element));
  const close = () => element.close();
  const subscriptions = [address.subscribe(close), apiKey.subscribe(close)];
  element.addEventListener("mousedown", (event) => event.target === element && close());
  element.addEventListener("click", (event) => event.target.closest("a") && close());
  element.showModal();
  return new Promise((resolve) =>
    element.addEventListener("close", () => {
      for (const unsubscribe of subscriptions) unsubscribe();
      render(null, element);
      element.remove();
      resolve(element.returnValue);
    }),
  );
}

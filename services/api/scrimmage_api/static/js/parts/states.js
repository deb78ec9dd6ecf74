// What stands in for content: loading, empty and failed, and notices beside it.

import { h } from "../lib/dom.js";

const TOAST_MILLISECONDS = 8000;

const tiles = (kind) => h(`.motif.${kind}`, { "aria-hidden": "true" }, h("i"), h("i"), h("i"));

export const loading = () => h(".state", { role: "status" }, tiles("busy"), h("p", "Loading…"));

export const empty = (title, advice, ...actions) =>
  h(".state", tiles("blank"), h("h2", title), h("p", advice), actions);

export const failure = (error, retry) =>
  h(
    ".state",
    { role: "alert" },
    tiles("broken"),
    h("h2", "This couldn't be loaded"),
    h("p", error.message),
    h("button", { type: "button", onclick: retry }, "Try again"),
  );

export const notice = (tone, title, ...words) =>
  h(`.notice.${tone}`, h("strong", title), h("p", words));

export function toast(message) {
  const element = document
    .getElementById("toasts")
    .appendChild(notice("bad", "That didn't work", message));
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

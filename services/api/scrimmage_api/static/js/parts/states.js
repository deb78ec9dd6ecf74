// What stands in for content: loading, empty and failed, and notices beside it.

import { html, store, useStore } from "../lib/view.js";

const TOAST_MILLISECONDS = 8000;

const tiles = (kind) => html`<div class="motif ${kind}" aria-hidden="true"><i /><i /><i /></div>`;

export const Loading = () =>
  html`<div class="state loading" role="status">
    ${tiles("busy")}
    <p>Loading…</p>
  </div>`;

/** The children are what the reader can do next. */
export const Empty = ({ title, advice, children }) =>
  html`<div class="state">
    ${tiles("blank")}
    <h2>${title}</h2>
    <p>${advice}</p>
    ${children}
  </div>`;

export const Failure = ({ error, retry }) =>
  html`<div class="state" role="alert">
    ${tiles("broken")}
    <h2>This couldn't be loaded</h2>
    <p>${error.message}</p>
    <button type="button" onClick=${retry}>Try again</button>
  </div>`;

/** Stands in for what `useData` gave, while that has no data. */
export const Pending = ({ of: { error, refresh } }) =>
  error ? html`<${Failure} error=${error} retry=${refresh} />` : html`<${Loading} />`;

export const NoSuchJob = () =>
  html`<${Empty} title="No such job" advice="It may have been deleted, or belong to another key.">
    <a class="button" href="#/">Back to jobs</a>
  <//>`;

export const Notice = ({ tone, title, children }) =>
  html`<div class="notice ${tone}">
    <strong>${title}</strong>
    <p>${children}</p>
  </div>`;

const toasts = store([]);

export function toast(message) {
  const notice = html`<${Notice} tone="bad" title="That didn't work">${message}<//>`;
  toasts.set([...toasts.get(), notice]);
  setTimeout(() => toasts.set(toasts.get().slice(1)), TOAST_MILLISECONDS);
}

export const Toasts = () => html`<div class="toasts" role="alert">${useStore(toasts)}</div>`;

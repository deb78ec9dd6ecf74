// Page headings, cards, tabs, tables and choices.

import { useTitle } from "../lib/router.js";
import { classes, html, useLayoutEffect, useRef } from "../lib/view.js";

/** The children are the page's actions. */
export function PageHead({ title, about, children }) {
  useTitle(title);
  return html`<header class="page-head">
    <div>
      <h1>${title}</h1>
      <p class="muted">${about}</p>
    </div>
    <div class="actions">${children}</div>
  </header>`;
}

export const Card = ({ title, about, class: kind, children }) =>
  html`<section class=${classes("card", kind)}>
    <header>
      <h2>${title}</h2>
      ${about && html`<p class="muted">${about}</p>`}
    </header>
    ${children}
  </section>`;

/** The children are the value. */
export const Figure = ({ label, note, children }) =>
  html`<div class="card figure">
    <span class="muted">${label}</span>
    <div class="value">${children}</div>
    <small>${note}</small>
  </div>`;

/** `tabs` are `[href, label]`, and `current` is one's `href`. */
export function Tabs({ label, tabs, current }) {
  const nav = useRef();
  // On a narrow screen, the current tab may lie beyond the edge.
  useLayoutEffect(() => {
    const tab = nav.current.querySelector("[aria-current]");
    const room = nav.current.clientWidth - tab?.offsetWidth;
    if (tab) nav.current.scrollLeft = tab.offsetLeft - room / 2;
  }, [current]);
  const links = tabs.map(
    ([href, words]) =>
      html`<a href=${href} aria-current=${href === current ? "page" : null}>${words}</a>`,
  );
  return html`<nav class="tabs" aria-label=${label} ref=${nav}>${links}</nav>`;
}

/**
 * `rows` are lists of cells' contents, and `columns` has a class for each column. Where rows come
 * and go, `keys` names each, so that it keeps its elements, and with them a click or the focus.
 */
export function Table({ headings, rows, columns = [], keys = [] }) {
  const head = headings.map((each, i) =>
    each ? html`<th scope="col" class=${columns[i]}>${each}</th>` : html`<td class=${columns[i]} />`,
  );
  const cells = (row) => row.map((each, i) => html`<td class=${columns[i]}>${each}</td>`);
  // It takes the focus so that the keyboard can scroll it.
  return html`<div class="scroll" tabindex="0">
    <table>
      <thead>
        <tr>
          ${head}
        </tr>
      </thead>
      <tbody>
        ${rows.map((row, i) => html`<tr key=${keys[i]}>${cells(row)}</tr>`)}
      </tbody>
    </table>
  </div>`;
}

/** `choices` are `[value, label]` or `[value, label, group]`. `onChoose` is given the value. */
export function Select({ choices, value, onChoose, ...attributes }) {
  const option = ([each, label]) => html`<option key=${each} value=${each}>${label}</option>`;
  const options = [...Map.groupBy(choices, ([, , group]) => group)].map(([label, members]) =>
    label ? html`<optgroup label=${label}>${members.map(option)}</optgroup>` : members.map(option),
  );
  const onChange = ({ target }) => onChoose(choices.find(([each]) => `${each}` === target.value)[0]);
  const chosen = choices.find(([each]) => `${each}` === `${value}`) ?? choices[0];
  return html`<select value=${chosen?.[0]} onChange=${onChange} ...${attributes}>
    ${options}
  </select>`;
}

export const Labelled = ({ label, children }) =>
  html`<label class="labelled"><span>${label}</span>${children}</label>`;

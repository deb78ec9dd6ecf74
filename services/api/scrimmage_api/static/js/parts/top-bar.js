// What stands above every page.

import { outages } from "../lib/api.js";
import { apiKey, saveKey } from "../lib/key.js";
import { chooseTheme, theme } from "../lib/theme.js";
import { html, useStore } from "../lib/view.js";

const SECTIONS = {
  jobs: ["#/", "Jobs"],
  compare: ["#/compare", "Compare"],
  new: ["#/new", "New job"],
  catalogue: ["#/catalogue", "Catalogue"],
};

export function TopBar({ section, owner }) {
  const otherTheme = useStore(theme) === "dark" ? "light" : "dark";
  const switchTheme = `Switch to the ${otherTheme} theme`;
  const hasKey = Boolean(useStore(apiKey));
  const links = Object.entries(SECTIONS).map(
    ([name, [href, words]]) =>
      html`<a href=${href} aria-current=${name === section ? "page" : null}>${words}</a>`,
  );
  return html`<header class="top">
    <div class="top-inner">
      <a class="brand" href="#/" aria-label="Scrimmage">
        <img src="static/logo.svg" alt="" width="22" height="22" /><span>Scrimmage</span>
      </a>
      <nav aria-label="Main">${links}</nav>
      <div class="account">
        <span class="owner" role="status">
          ${hasKey && owner && html`Signed in as <b>${owner}</b>`}
        </span>
        ${hasKey && html`<button class="quiet" onClick=${() => saveKey(null)}>Sign out</button>`}
        <button
          id="theme"
          class="quiet"
          title=${switchTheme}
          aria-label=${switchTheme}
          onClick=${() => chooseTheme(otherTheme)}
        />
      </div>
    </div>
  </header>`;
}

export function Outage() {
  const error = useStore(outages).at(-1);
  return html`<div id="outage" class="outage" role="status" hidden=${!error}>
    ${error && `${error.message} This page will catch up by itself.`}
  </div>`;
}

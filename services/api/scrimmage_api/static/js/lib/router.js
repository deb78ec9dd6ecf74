// The address after the `#`, which holds all that a link to a view needs.

import { queryString } from "./api.js";
import { store, useLayoutEffect, useStore } from "./view.js";

export const address = store(location.hash);
addEventListener("hashchange", () => address.set(location.hash));

/** `link("/compare", {jobs})`. Parameters that are empty are left out. */
export const link = (path, params = {}) => `#${path}${queryString(params)}`;

/** The page follows at once, so a second click never builds on the address before the first. */
export function go(href, { replace = false } = {}) {
  if (replace) location.replace(href);
  else location.assign(href);
  address.set(location.hash);
}

export function useRoute() {
  const [path, ...search] = useStore(address).slice(1).split("?");
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}

export function useTitle(title) {
  useLayoutEffect(() => {
    document.title = `${title} · Scrimmage`;
  }, [title]);
}

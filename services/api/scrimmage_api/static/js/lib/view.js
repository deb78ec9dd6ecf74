// Preact, with htm in place of JSX. A string is always text: nothing here parses one as HTML.

import htm from "../../vendor/htm/htm.module.js";
import { useLayoutEffect, useState } from "../../vendor/preact/hooks.module.js";
import { h } from "../../vendor/preact/preact.module.js";

export { createContext, render } from "../../vendor/preact/preact.module.js";
export {
  useContext,
  useEffect,
  useErrorBoundary,
  useLayoutEffect,
  useMemo,
  useReducer,
  useRef,
  useState,
} from "../../vendor/preact/hooks.module.js";

export const html = htm.bind(h);

/** `classes("badge", isBad && "bad")` */
export const classes = (...names) => names.filter(Boolean).join(" ");

/** A value that lives outside any component. Those that call `useStore` on it follow it. */
export function store(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      if (next === value) return;
      value = next;
      for (const listener of [...listeners]) listener(value);
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export function useStore({ get, subscribe }) {
  const [, setSeen] = useState(get);
  useLayoutEffect(() => {
    setSeen(get);
    return subscribe(() => setSeen(get));
  }, [subscribe]);
  return get();
}

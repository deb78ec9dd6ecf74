// The API key, which all of this browser's tabs share. It lasts until the last of them closes, or
// stays on this device if its owner asks.

import { createContext, store, useContext } from "./view.js";

const KEY = "scrimmage-key";
// Changes with each sign-in and sign-out, so a tab that slept through one drops the key it held.
const SIGN_IN = "scrimmage-sign-in";

const tabs = new BroadcastChannel(KEY);

function storedKey() {
  const isCurrent = sessionStorage.getItem(SIGN_IN) === localStorage.getItem(SIGN_IN);
  return localStorage.getItem(KEY) ?? (isCurrent ? sessionStorage.getItem(KEY) : null);
}

/** Requests use this and not the storage, so a page is never sent with a key it wasn't shown for. */
export const apiKey = store(storedKey());
const follow = () => apiKey.set(storedKey());

function hold({ key, signIn }) {
  sessionStorage.setItem(KEY, key);
  sessionStorage.setItem(SIGN_IN, signIn);
}

function share() {
  const [key, signIn] = [sessionStorage.getItem(KEY), sessionStorage.getItem(SIGN_IN)];
  if (key && signIn && key === storedKey()) tabs.postMessage({ key, signIn });
}

/** Signs every tab in, or out if `key` is null. */
export function saveKey(key, remember = false) {
  const signIn = crypto.getRandomValues(new Uint32Array(2)).join("-");
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  localStorage.setItem(SIGN_IN, signIn);
  if (key && remember) localStorage.setItem(KEY, key);
  else if (key) hold({ key, signIn });
  if (key) share();
  else tabs.postMessage("forget");
  follow();
}

function catchUp() {
  follow();
  if (!apiKey.get()) tabs.postMessage("ask");
}

tabs.addEventListener("message", ({ data }) => {
  if (data === "ask") return share();
  if (data === "forget") sessionStorage.removeItem(KEY);
  else hold(data);
  follow();
});
addEventListener("storage", ({ key }) => [KEY, SIGN_IN, null].includes(key) && catchUp());
addEventListener("pageshow", catchUp);

/** The name of the key in use. A page is built afresh when it changes. */
export const Owner = createContext(null);
export const useOwner = () => useContext(Owner);

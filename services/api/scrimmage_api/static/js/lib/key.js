// The API key lasts as long as the tab, or stays on this device if its owner asks.

const NAME = "scrimmage-key";

export const readKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export function saveKey(key, remember) {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(NAME, key);
}

export function forgetKey() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

// Values that outlast a reload. Each belongs to one key's owner, and is read under no other name.

import { store } from "../lib/view.js";

const keyOf = (owner, name) => `scrimmage-form:${JSON.stringify([owner, name])}`;

/**
 * A store that is null until it is set. Each tab has a copy of its own, so that two tabs don't
 * overwrite each other's work, and a new tab starts from the copy that was written last.
 */
export function kept(owner, name, storages = [sessionStorage, localStorage]) {
  const key = keyOf(owner, name);
  const value = store(read(key, storages));
  value.subscribe((latest) => write(key, latest, storages));
  return value;
}

/** One value for all the tabs, read afresh each time. A listener hears of other tabs' changes. */
export function shared(owner, name) {
  const key = keyOf(owner, name);
  return {
    get: () => read(key, [localStorage]),
    set: (value) => write(key, value, [localStorage]),
    subscribe(listener) {
      const onChange = (event) => event.key === key && listener();
      addEventListener("storage", onChange);
      return () => removeEventListener("storage", onChange);
    },
  };
}

function read(key, storages) {
  try {
    return JSON.parse(storages.map((storage) => storage.getItem(key)).find(Boolean) ?? null);
  } catch {
    return null;
  }
}

function write(key, value, storages) {
  for (const storage of storages) {
    try {
      if (value) storage.setItem(key, JSON.stringify(value));
      else storage.removeItem(key);
    } catch {
      // The storage is full. The form still works while it is open, but the old value is stale.
      storage.removeItem(key);
    }
  }
}

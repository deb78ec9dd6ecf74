// Values that outlast a reload. Each belongs to one key's owner, and is read under no other name.

import { store } from "../lib/view.js";

const keyOf = (owner, name) => `scrimmage-form:${JSON.stringify([owner, name])}`;

/**
 * A store that is null until it is set. Each tab has a copy of its own, so that two tabs don't
 * overwrite each other's work, and a new tab starts from the copy that was written last.
 */
export function kept(owner, name) {
  const key = keyOf(owner, name);
  const value = store(read(key));
  value.subscribe((latest) => write(key, latest));
  return value;
}

/** One value for all the tabs, which is read afresh each time. */
export const shared = (owner, name) => ({
  get: () => read(keyOf(owner, name), [localStorage]),
  set: (value) => write(keyOf(owner, name), value, [localStorage]),
});

function read(key, storages = [sessionStorage, localStorage]) {
  try {
    return JSON.parse(storages.map((storage) => storage.getItem(key)).find(Boolean) ?? null);
  } catch {
    return null;
  }
}

function write(key, value, storages = [sessionStorage, localStorage]) {
  for (const storage of storages) {
    try {
      storage.removeItem(key);
      if (value) storage.setItem(key, JSON.stringify(value));
    } catch {
      // The storage is full or turned off, and the form still works while it is open.
    }
  }
}

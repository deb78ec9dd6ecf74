// Values that outlast a reload. Each belongs to one key's owner, and is read under no other name.

import { store } from "../lib/view.js";

/**
 * A store that is null until it is set. Each tab has a copy of its own, so that two tabs don't
 * overwrite each other's work, and a new tab starts from the copy that was written last.
 */
export function kept(owner, name) {
  const key = `scrimmage-form:${JSON.stringify([owner, name])}`;
  const value = store(read(key));
  value.subscribe((latest) => write(key, latest));
  return value;
}

function read(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key));
  } catch {
    return null;
  }
}

function write(key, value) {
  for (const storage of [sessionStorage, localStorage]) {
    try {
      storage.removeItem(key);
      if (value) storage.setItem(key, JSON.stringify(value));
    } catch {
      // The storage is full or turned off, and the form still works while it is open.
    }
  }
}

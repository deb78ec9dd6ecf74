// Load what a component shows, and keep it current. Polling, unlike a stream, holds none of a
// browser's six connections to a host.

import { reportOutage } from "./api.js";
import { useLayoutEffect, useMemo, useRef, useState } from "./view.js";

const LONGEST_CLICK_MILLISECONDS = 3000;

// New data can move a button from under the pointer, so it waits for a click that has begun.
let click = Promise.resolve();
addEventListener("pointerdown", ({ button, target }) => {
  if (button !== 0 || !target.closest("a, button, summary, .check")) return;
  click = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel"])
      addEventListener(end, () => setTimeout(resolve), { once: true });
    setTimeout(resolve, LONGEST_CLICK_MILLISECONDS);
  });
});

/**
 * Gives `{data, error, refresh}`, where `data` is what `load(signal, previous)` last resolved with.
 *
 * - `subject` lists what the data is of. When that changes, `data` is undefined until it has loaded,
 *   or with `keep`, it stays as it was while `isStale` is true.
 * - `live`, a boolean or a function of the data, says whether to load again every `seconds`.
 * - `watch` lists values whose change loads it again at once. So does a change of a boolean `live`,
 *   so the last load always comes after the end of what was followed.
 *
 * `error` is set if the first load fails, or the thing is gone. Any other failure leaves the data
 * in view under a banner, and is tried again.
 */
export function useData(load, subject, { live = false, seconds = 2, watch = [], keep } = {}) {
  const latest = useRef();
  latest.current = { load, live, seconds };
  const [answer, setAnswer] = useState({});
  const feed = useMemo(() => follow(latest, setAnswer), subject);
  useLayoutEffect(() => feed.stop, [feed]);
  useLayoutEffect(() => void feed.refresh(), [feed, live === true, ...watch]);
  const isStale = answer.feed !== feed;
  return {
    data: isStale && !keep ? undefined : answer.data,
    error: isStale ? undefined : answer.error,
    isStale,
    refresh: feed.refresh,
  };
}

function follow(latest, onAnswer) {
  const stopped = new AbortController();
  const { signal } = stopped;
  let data, timer, endOutage, queued;
  let running = Promise.resolve();

  /** One load at a time, so that an older answer never lands on a newer one. */
  function refresh() {
    return (queued ??= running = running.then(() => {
      queued = undefined;
      return signal.aborted || loadOnce();
    }));
  }

  function later() {
    timer = setTimeout(
      () => (document.hidden ? later() : refresh()),
      latest.current.seconds * 1000,
    );
  }

  async function loadOnce() {
    clearTimeout(timer);
    let error;
    try {
      data = await latest.current.load(signal, data);
    } catch (caught) {
      error = caught;
    }
    await click;
    if (signal.aborted) return;
    endOutage?.();
    if (error && data !== undefined && error.status !== 404) {
      endOutage = reportOutage(error);
      return later();
    }
    if (error) data = undefined;
    onAnswer({ feed, data, error });
    const { live } = latest.current;
    if (typeof live === "function" ? !error && live(data) : live) later();
  }

  function stop() {
    stopped.abort();
    clearTimeout(timer);
    endOutage?.();
  }

  const feed = { refresh, stop };
  return feed;
}

/** A signal that aborts when the component goes, for requests that a click starts. */
export function useLifetime() {
  const lifetime = useMemo(() => new AbortController(), []);
  useLayoutEffect(() => () => lifetime.abort(), []);
  return lifetime.signal;
}

// A job's games from the newest backwards, kept current without losing the reader's place.

import { ask, jobPath } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { useRef, useState } from "../lib/view.js";
import { isOver } from "../parts/job-facts.js";

const PAGE = 32;
const LONG_PAGE = 100;
const MOST_PAGES_REREAD = 5;

/** A page never ends inside a step, so no group is split. */
export const episodePage = (job, params, signal) =>
  ask(jobPath(job.id, "/episodes"), { params: { ...params, whole_steps: true }, signal });

/** For `useData`. Games are large, so they are read again on each step and seldom otherwise. */
export const following = (job) => ({
  live: !isOver(job),
  seconds: 10,
  watch: [job.step, job.status],
});

/**
 * As `useData`, and with `lookBack`, which adds a page, and `restart`, which goes back to the first.
 * The data has `episodes`, `next`, `added` (what the last look back found) and `isBehind`, which
 * says that the reader is too far back for the list to follow the job.
 */
export function useEpisodes(job, filters) {
  const asked = useRef();
  const [isLookingBack, setLookingBack] = useState(false);
  const [restarts, setRestarts] = useState(0);

  async function load(signal, shown) {
    const read = (cursor, limit = PAGE) => episodePage(job, { ...filters, cursor, limit }, signal);
    if (!shown) asked.current = false;
    if (!asked.current) return { ...(await refreshed(read, shown)), status: job.status };
    // One load serves all who asked meanwhile, so this may be the job's last refresh too.
    if (shown.status !== job.status) shown = await refreshed(read, shown);
    const { data, next } = shown.next ? await read(shown.next) : { data: [] };
    asked.current = false;
    const episodes = [...shown.episodes, ...data];
    return { ...shown, episodes, next, added: data, status: job.status };
  }

  const loaded = useData(load, [JSON.stringify(filters), restarts], following(job));

  async function lookBack() {
    if (isLookingBack) return;
    asked.current = true;
    setLookingBack(true);
    await loaded.refresh();
    setLookingBack(false);
  }

  return { ...loaded, lookBack, isLookingBack, restart: () => setRestarts(restarts + 1) };
}

/** The first page, unless someone is reading the games that it would push out. */
async function refreshed(read, shown) {
  if (shown?.isBehind) return shown;
  if (shown && (shown.added || isReading())) {
    const episodes = await reread(read, shown);
    return episodes ? { ...shown, episodes } : { ...shown, isBehind: true };
  }
  const { data, next } = await read();
  return { episodes: data, next };
}

const isReading = () => scrollY > 0 || document.activeElement.closest(".episode, dialog");

/**
 * All from the newest to the oldest that is shown, or null if that is too many. A progress check
 * ends after later steps do, so new games may belong anywhere among them.
 */
async function reread(read, shown) {
  const oldest = shown.next ?? "";
  const episodes = [];
  let cursor;
  for (let pages = 0; pages < MOST_PAGES_REREAD; pages++) {
    const { data, next } = await read(cursor, LONG_PAGE);
    episodes.push(...data.filter((episode) => placeOf(episode) > oldest));
    if (!next || next <= oldest) return episodes;
    cursor = next;
  }
  return null;
}

/** It sorts as the service's cursors do. */
const placeOf = ({ step, stage }) => `${String(step).padStart(7, "0")}-${stage}`;

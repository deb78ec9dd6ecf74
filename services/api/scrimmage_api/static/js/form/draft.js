// The job that is being written. It is kept at every change, and what replaces it can be undone.

import { useLifetime } from "../lib/data.js";
import { useOwner } from "../lib/key.js";
import { isMapping, setAt, valueAt } from "../lib/paths.js";
import { createContext, useContext, useMemo, useStore } from "../lib/view.js";
import { DATASET } from "../parts/job-facts.js";
import { kept } from "./kept.js";

const UNDONE_AT_MOST = 20;

/** What a field needs: `{draft, change, problems, uploads}`. */
export const Form = createContext(null);
export const useForm = () => useContext(Form);

/**
 * `text` is null in the form. `typed` has the fields' own spelling of their values, `shelf` what
 * `swap` has put away, and `task` and `way` two choices that an unfinished job doesn't show.
 */
export function draftOf(fields, more = {}) {
  const job = spelledOut(structuredClone(fields));
  const choices = { task: taskOf(job), way: wayOf(job.grader) };
  return { job, ...choices, text: null, typed: {}, shelf: {}, ...more };
}

/** Equal for two drafts that would be sent as the same job. */
export const signature = ({ text, job }) => text ?? JSON.stringify(job);

/** `slot` tells a new job's draft from those of clones. */
export const historyOf = (owner, slot) => kept(owner, `draft ${slot}`);

export function useDraft(slot, fresh) {
  const [owner, signal] = [useOwner(), useLifetime()];
  const [history, isRestored, verdicts, oldVerdict] = useMemo(() => {
    const stored = historyOf(owner, slot);
    // This tab's alone: a check needs no typing, and mustn't write over another tab's draft.
    const said = kept(owner, `verdict ${slot}`, [sessionStorage]);
    if (!stored.get() || said.get()?.isOfText) said.set(null);
    return [stored, stored.get() !== null, said, said.get()];
  }, []);
  const now = () => history.get() ?? { draft: fresh, past: [], future: [] };
  useStore(history);
  const verdict = useStore(verdicts);

  function change(edit) {
    const draft = structuredClone(now().draft);
    edit(draft);
    history.set({ ...now(), draft: { ...draft, isEdited: true } });
  }

  /** A preset that was only passed through isn't a step to undo. */
  function replace(next, news) {
    const { draft, past, future } = now();
    const worthKeeping = [...future, draft].filter((each) => each.isEdited || !each.preset);
    history.set({
      draft: next,
      past: [...past, ...worthKeeping].slice(-UNDONE_AT_MOST),
      future: [],
      news,
    });
  }

  function step(from, to) {
    const { draft, [from]: taken, [to]: given } = now();
    history.set({ draft: taken.at(-1), [from]: taken.slice(0, -1), [to]: [...given, draft] });
  }

  /** An answer that comes after the form was left would overwrite a later visit's. */
  function setVerdict(next) {
    if (!signal.aborted) verdicts.set(next);
  }

  const { draft, past, future, news } = now();
  return {
    draft,
    news,
    isRestored,
    /** What the service last said of the draft. It is old if that was at an earlier visit. */
    verdict,
    isVerdictOld: verdict === oldVerdict,
    setVerdict,
    latest: () => now().draft,
    latestVerdict: verdicts.get,
    change,
    replace,
    undo: past.length > 0 && (() => step("past", "future")),
    redo: future.length > 0 && (() => step("future", "past")),
    discard: () => history.set(null),
  };
}

/**
 * For a choice that brings settings of its own. Those at `paths` are put away under `from`, and
 * come back when it is chosen again. The first time, `to` starts with `fresh`, which is by path.
 */
export function swap({ job, shelf }, from, to, paths, fresh = {}) {
  shelf[from] = Object.fromEntries(paths.map((path) => [path, valueAt(job, path)]));
  for (const path of paths.toReversed()) setAt(job, path, undefined);
  for (const [path, value] of Object.entries(shelf[to] ?? fresh)) setAt(job, path, value);
  delete shelf[to];
}

/** The long forms, which are what the fields and the service's problems name. */
function spelledOut(job) {
  if (job.dataset) job.game ??= DATASET;
  if (Array.isArray(job.game)) job.game = { mixture: job.game };
  if (job.game?.mixture && job.game.id === "mixture") delete job.game.id;
  const shortForms = {
    game: "id",
    opponent: "name",
    "training.loss": "type",
    "training.advantage": "scale",
  };
  for (const [path, key] of Object.entries(shortForms)) {
    const value = valueAt(job, path);
    if (typeof value === "string") setAt(job, path, { [key]: value });
  }
  return job;
}

function taskOf({ game }) {
  if (isMapping(game) && "mixture" in game && !game.id) return "mixture";
  if (game?.file) return "file";
  return game?.id === DATASET ? "dataset" : "game";
}

function wayOf(grader) {
  if (!grader) return "match";
  return grader.type === "python" && !grader.source ? "file" : "json";
}

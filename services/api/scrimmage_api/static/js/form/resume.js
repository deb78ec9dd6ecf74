// A job that goes on from another.

import { ask, jobPath } from "../lib/api.js";
import { isMapping } from "../lib/paths.js";

const REPLACED_WHOLE = ["dataset", "grader"];

/** The source's settings. One that has run all its steps is offered as many again. */
export function continuation({ id, status, step, spec }) {
  const { init_from, ...job } = structuredClone(spec);
  if (status === "succeeded" && step >= job.training.steps) job.training.steps *= 2;
  return { ...job, resume_from: id };
}

/** The service fills what is left out from the source, so an emptied field is sent as `null`. */
export async function asShown(job, signal) {
  if (typeof job.resume_from !== "string") return job;
  // If there is no such job, the service says so beside the field.
  const source = await ask(jobPath(job.resume_from.split("@")[0]), { signal }).catch((error) => {
    if (error.status !== 404) throw error;
  });
  return source?.spec ? withEmptied(job, source.spec) : job;
}

function withEmptied(job, { init_from, ...source }) {
  const sent = { ...job };
  for (const [key, old] of Object.entries(source)) {
    const given = job[key] ?? {};
    const isAnotherGame = key === "game" && (given.id !== old.id || given.file !== old.file);
    const isWhole = isAnotherGame || REPLACED_WHOLE.includes(key);
    if (isMapping(old) && isMapping(given) && job[key] !== null && !isWhole)
      sent[key] = withEmptied(given, old);
    else if (old != null && job[key] === undefined) sent[key] = null;
  }
  return sent;
}

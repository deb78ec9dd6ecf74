// TRL's ways to give the steps and the groups, which count only while ours are left out.

import { setAt } from "../lib/paths.js";
import { labelOf } from "./field.js";

const TERMS = {
  steps: ["dataset_size", "num_epochs"],
  groups_per_step: ["gradient_accumulation_steps"],
};
const ROWS_IN_AN_EPOCH = 1000;

const isGiven = (training, key) => TERMS[key].some((term) => training?.[term] != null);

/** As the service works it out, or undefined. `usual(key)` is a key's default. */
function workedOut(training, key, usual) {
  if (!isGiven(training, key)) return undefined;
  const episodes = training.num_generations ?? usual("num_generations");
  const ofTerms = training.gradient_accumulation_steps / episodes || undefined;
  const groups = training.groups_per_step ?? ofTerms ?? usual("groups_per_step");
  const inAnEpoch = Math.floor((training.dataset_size ?? ROWS_IN_AN_EPOCH) / groups);
  const value = key === "steps" ? (training.num_epochs ?? 1) * Math.max(1, inAnEpoch) : ofTerms;
  return Number.isInteger(value) ? value : undefined;
}

/** A stored job spells out what was worked out, which in a clone would win over the terms. */
export function withoutWorkedOut(spec) {
  const training = { ...spec.training };
  for (const key of Object.keys(TERMS)) {
    if (workedOut(spec.training, key) === training[key]) delete training[key];
  }
  return { ...spec, training };
}

/** The fields, such that what was typed last counts, and each says where it stands. */
export function withTrlTerms(fields, { training }) {
  const named = (key) => fields.find(({ path }) => path === `training.${key}`);
  const changes = new Map();
  for (const [key, terms] of Object.entries(TERMS)) {
    const value = workedOut(training, key, (name) => named(name).default);
    if (value) changes.set(named(key), { default: value });
    for (const term of terms) {
      const isIgnored = training?.[term] != null && training[key] != null;
      const description = `It is ignored while ${labelOf(named(key))} is filled in.`;
      const set = (draft, typed) => setTerm(draft, key, term, typed);
      changes.set(named(term), { set, ...(isIgnored && { description }) });
    }
  }
  return fields.map((about) => ({ ...about, ...changes.get(about) }));
}

/** Our own value is put away, and comes back if the terms are emptied. */
function setTerm({ job, shelf }, key, term, value) {
  setAt(job, `training.${term}`, value);
  const own = job.training?.[key];
  if (value !== undefined) {
    shelf[key] = own ?? shelf[key];
    setAt(job, `training.${key}`, undefined);
  } else if (!isGiven(job.training, key)) {
    setAt(job, `training.${key}`, own ?? shelf[key]);
    delete shelf[key];
  }
}

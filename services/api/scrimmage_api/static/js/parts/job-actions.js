// Buttons that pause, resume, cancel and delete a job.

import { jobPath, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { isOver, jobName } from "./job-facts.js";
import { dialog } from "./layout.js";
import { toast } from "./states.js";

const CONSEQUENCES = {
  cancel: "It ends for good and delivers no model. To free its GPU and go on later, pause it.",
  delete: "Its weights, results, games and logs are removed for good.",
};

/** `changed(verb)` is called once the service has accepted the request. */
export function jobActions(job, changed, { canDelete = false } = {}) {
  let verbs = [job.status === "paused" ? "resume" : "pause", "cancel"];
  if (isOver(job)) verbs = canDelete ? ["delete"] : [];
  return verbs.map((verb, place) =>
    h(
      verb in CONSEQUENCES ? "button.danger" : "button",
      {
        type: "button",
        "data-key": `${job.id}-action-${place}`,
        "aria-label": `${sentence(verb)} ${jobName(job)}`,
        disabled: job.pending === "cancel" || job.pending === verb,
        onclick: () => act(job, verb, changed),
      },
      sentence(verb),
    ),
  );
}

async function act(job, verb, changed) {
  if (verb in CONSEQUENCES && !(await confirmed(job, verb))) return;
  try {
    if (verb === "delete") await request(jobPath(job.id), { method: "DELETE" });
    else await request(jobPath(job.id, `/${verb}`), { method: "POST" });
    changed(verb);
  } catch (error) {
    toast(error.message);
  }
}

function confirmed(job, verb) {
  const keep = h("button", { autofocus: true }, "Keep it");
  const proceed = h("button.primary.danger", { value: "yes" }, `${sentence(verb)} the job`);
  const title = `${sentence(verb)} ${jobName(job)}?`;
  return dialog("confirm", title, h("p.muted", CONSEQUENCES[verb]), h(".actions", keep, proceed));
}

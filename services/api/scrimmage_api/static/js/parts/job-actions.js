// Buttons that pause, resume, cancel and delete a job.

import { jobPath, request } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { html } from "../lib/view.js";
import { dialog } from "./dialog.js";
import { isOver, nameAndId } from "./job-facts.js";
import { toast } from "./states.js";

const CONSEQUENCES = {
  cancel: "It ends for good and delivers no model. To free its GPU and go on later, pause it.",
  delete: "Its weights, results, games and logs are removed for good.",
};

/** `onChanged(verb)` is called once the service has accepted the request. */
export function JobActions({ job, onChanged, canDelete = false }) {
  let verbs = [job.status === "paused" ? "resume" : "pause", "cancel"];
  if (isOver(job)) verbs = canDelete ? ["delete"] : [];
  // Pause and Resume are one button, which keeps the focus. Delete never takes over another's.
  return verbs.map(
    (verb) =>
      html`<button
        key=${verb in CONSEQUENCES ? verb : "pause"}
        type="button"
        class=${verb in CONSEQUENCES ? "danger" : null}
        aria-label="${sentence(verb)} ${nameAndId(job)}"
        disabled=${job.pending === "cancel" || job.pending === verb}
        onClick=${() => act(job, verb, onChanged)}
      >
        ${sentence(verb)}
      </button>`,
  );
}

async function act(job, verb, onChanged) {
  if (verb in CONSEQUENCES && !(await confirmed(job, verb))) return;
  try {
    if (verb === "delete") await request(jobPath(job.id), { method: "DELETE" });
    else await request(jobPath(job.id, `/${verb}`), { method: "POST" });
    onChanged(verb);
  } catch (error) {
    toast(error.message);
  }
}

const confirmed = (job, verb) =>
  dialog(
    "confirm",
    `${sentence(verb)} ${nameAndId(job)}?`,
    html`<p class="muted">${CONSEQUENCES[verb]}</p>
      <div class="actions">
        <button autofocus>Keep it</button>
        <button class="primary danger" value="yes">${sentence(verb)} the job</button>
      </div>`,
  );

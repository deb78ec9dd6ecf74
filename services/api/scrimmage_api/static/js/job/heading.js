// What stands above every tab of a job: its name, its buttons, and why it failed or waits.

import { ago } from "../lib/format.js";
import { link, useTitle } from "../lib/router.js";
import { html } from "../lib/view.js";
import { JobActions } from "../parts/job-actions.js";
import {
  JobId,
  LabelLinks,
  StatusBadge,
  WeightsLink,
  gameIds,
  isEval,
  isOver,
  jobLink,
  jobName,
} from "../parts/job-facts.js";
import { Notice } from "../parts/states.js";

export function Heading({ job, onChanged }) {
  useTitle(jobName(job));
  const { init_from, resume_from } = job.spec;
  const facts = [
    gameIds(job).join(" + "),
    job.spec.model,
    init_from && html`from <${WeightsLink} name=${init_from} />`,
    resume_from && html`continues <${WeightsLink} name=${resume_from} />`,
    job.attempt > 1 && `attempt ${job.attempt}`,
    `submitted ${ago(job.created_at)}`,
  ];
  const action = (label, path, params) =>
    html`<a key=${label} class="button" href=${link(path, params)}>${label}</a>`;
  const canContinue = isOver(job) && !isEval(job) && !job.damaged.length;
  return html`<header class="page-head">
    <div>
      <div class="title">
        <h1>${jobName(job)}</h1>
        <${JobId} job=${job} />
        <${StatusBadge} job=${job} />
      </div>
      <p class="muted">${facts.filter(Boolean).map((fact, i) => [i > 0 && " · ", fact])}</p>
      <${LabelLinks} job=${job} />
    </div>
    <div class="actions">
      ${canContinue && action("Continue", "/new", { resume: job.id })}
      ${!isEval(job) && action("Compare", "/compare", { jobs: job.id })}
      ${action("Clone", "/new", { from: job.id })}
      <${JobActions} job=${job} onChanged=${onChanged} canDelete />
    </div>
  </header>`;
}

export function StatusNotice({ job, linksToLog }) {
  const after = (href, words) => [" ", html`<a href=${href}>${words}</a>`];
  if (job.error)
    return html`<${Notice} tone="bad" title="Why it failed">
      ${job.error}${linksToLog && after(jobLink(job, "logs"), "Read the log")}
    <//>`;
  if (!job.status_reason) return null;
  const sources = job.waits_for.map((id) => after(jobLink({ id }), `Open ${id}`));
  return html`<${Notice} tone="info" title="Waiting">${job.status_reason}${sources}<//>`;
}

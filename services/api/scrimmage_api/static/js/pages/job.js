// A job's page: its heading and notices, above one of its tabs.

import { beforeAfterTab } from "../games/before-after.js";
import { gamesTab } from "../games/browser.js";
import { detailsTab } from "../job/details.js";
import { logsTab } from "../job/logs.js";
import { overviewTab } from "../job/overview.js";
import { ask, jobPath } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { jobActions } from "../parts/job-actions.js";
import { gameIds, isOver, jobLink, jobName, statusBadge } from "../parts/job-facts.js";
import { notice } from "../parts/states.js";

// A tab gives its `element`, and may give `update(job)`, which runs on every poll.
const TABS = {
  "": ["Overview", overviewTab],
  games: ["Games", gamesTab],
  "before-after": ["Before and after", beforeAfterTab],
  logs: ["Logs", logsTab],
  details: ["Details", detailsTab],
};

export async function jobPage(visit, id, tabName = "") {
  const [head, notices] = [h("header.page-head"), h(".stack")];
  let job, tab;
  const changed = (verb) => (verb === "delete" ? (location.hash = "#/") : refresh());
  const refresh = await poll(visit.signal, async () => {
    job = await ask(jobPath(id), { signal: visit.signal });
    show(head, heading(job, changed));
    show(notices, statusNotice(job, tabName));
    tab ??= await TABS[tabName][1](job, visit);
    await tab.update?.(job);
    return !isOver(job);
  });
  const links = Object.entries(TABS).map(([name, [label]]) => {
    const current = { "aria-current": name === tabName && "page", "data-key": `tab-${name}` };
    return h("a", { href: jobLink(job, name), ...current }, label);
  });
  return h(".stack", head, h("nav.tabs", { "aria-label": "Job" }, links), notices, tab.element);
}

function heading(job, changed) {
  const facts = [
    gameIds(job).join(" + "),
    job.spec.model,
    job.spec.name && job.id,
    job.attempt > 1 && `attempt ${job.attempt}`,
    `submitted ${ago(job.created_at)}`,
  ];
  return [
    h(
      "div",
      h(".title", h("h1", jobName(job)), statusBadge(job)),
      h("p.muted", facts.filter(Boolean).join(" · ")),
    ),
    h(
      ".actions",
      h("a.button", { href: `#/compare?jobs=${job.id}`, "data-key": "compare" }, "Compare"),
      h("a.button", { href: `#/new?from=${job.id}`, "data-key": "clone" }, "Clone"),
      jobActions(job, changed, { canDelete: true }),
    ),
  ];
}

function statusNotice(job, tabName) {
  const log = tabName !== "logs" && [" ", h("a", { href: jobLink(job, "logs") }, "Read the log")];
  if (job.error) return notice("bad", "Why it failed", job.error, log);
  return job.status_reason && notice("info", "Waiting", job.status_reason);
}

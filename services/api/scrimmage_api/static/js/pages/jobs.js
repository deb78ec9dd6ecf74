// The list of jobs.

import { ask, queryString } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { NONE, ago, percent, points, sentence } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { jobActions } from "../parts/job-actions.js";
import {
  gameIds,
  jobLink,
  jobName,
  lastTest,
  progressBar,
  statusBadge,
} from "../parts/job-facts.js";
import { pageHead, table } from "../parts/layout.js";
import { empty } from "../parts/states.js";

const STATUSES = ["", "running", "queued", "paused", "succeeded", "failed", "cancelled"];
const HEADINGS = ["Job", "Status", "Steps", "Test wins", "Submitted", "Actions"];
const COLUMNS = ["job", "status", "steps", "wins", "when", "do"];
const PAGE = 25;

const listLink = (params) => `#/${queryString(params)}`;

export async function jobsPage({ query: { status = "", cursor }, signal }) {
  const list = h("div");
  const refresh = await poll(signal, async () => {
    const page = await ask("v1/jobs", { params: { status, cursor, limit: PAGE }, signal });
    const shared = new Set(page.data.map((job) => job.owner)).size > 1;
    const rows = page.data.map((job) => row(job, shared, () => refresh()));
    show(
      list,
      h(".card.flush.job-list", rows.length ? table(HEADINGS, rows, COLUMNS) : nothing(status)),
      h(
        ".actions.pager",
        cursor && h("a.button", { href: listLink({ status }) }, "Newest"),
        page.next &&
          h(
            "a.button",
            { href: listLink({ status, cursor: page.next }), "data-key": "older" },
            "Older",
          ),
      ),
    );
  });
  const filters = STATUSES.map((each) => {
    const current = { "aria-current": each === status && "page", "data-key": `status-${each}` };
    return h("a", { href: listLink({ status: each }), ...current }, sentence(each || "all"));
  });
  return h(
    ".stack",
    pageHead(
      "Jobs",
      "Each one trains a model on a game, and tests whether it got better.",
      newJob(),
    ),
    h("nav.tabs", { "aria-label": "Status" }, filters),
    list,
  );
}

function row(job, shared, changed) {
  const about = [gameIds(job).join(" + "), job.spec.model.split("/").at(-1), shared && job.owner];
  const reason = job.error ?? job.status_reason;
  const gain = job.result?.gain.final_over_base?.win_rate.difference;
  return [
    [
      h("a.name", { href: jobLink(job), "data-key": job.id }, jobName(job)),
      h("small", about.filter(Boolean).join(" · ")),
    ],
    [statusBadge(job), reason && h("small.clipped", { title: reason }, reason)],
    progressBar(job),
    lastTest(job)
      ? [
          h("b", percent(lastTest(job).win_rate)),
          gain != null && h("small", `${points(gain)} over base`),
        ]
      : h("span.muted.none", NONE),
    h(
      "time.muted",
      { datetime: job.created_at, title: new Date(job.created_at).toLocaleString() },
      ago(job.created_at),
    ),
    h(".actions", jobActions(job, changed)),
  ];
}

function nothing(status) {
  if (status)
    return empty(`No ${status} jobs`, "Jobs appear here as soon as they have that status.");
  const advice = ["Start from a preset, or send one with ", h("code", "scrimmage submit JOB"), "."];
  return empty(
    "No jobs yet",
    advice,
    h("a.button.primary", { href: "#/new" }, "Train your first model"),
  );
}

function newJob() {
  return h("a.button.primary", { href: "#/new" }, "New job");
}

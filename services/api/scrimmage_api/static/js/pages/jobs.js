// The list of jobs.

import { ask } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { NONE, ago, percent, range, sentence, wholePercent } from "../lib/format.js";
import { useOwner } from "../lib/key.js";
import { go, link } from "../lib/router.js";
import { html, useLayoutEffect, useState } from "../lib/view.js";
import { JobActions } from "../parts/job-actions.js";
import {
  LabelLinks,
  NameLink,
  ProgressBar,
  StatusBadge,
  deliveredCheck,
  gameIds,
} from "../parts/job-facts.js";
import { Labelled, PageHead, Table, Tabs } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";

const TABS = ["", "running", "starting", "queued", "paused", "succeeded", "failed", "cancelled"];
const HEADINGS = ["Job", "Status", "Steps", "Eval wins", "Submitted", "Actions"];
const COLUMNS = ["job", "status", "steps", "wins", "when", "do"];
const ABOUT = "Each one trains a model on a game or a dataset, and tests whether it got better.";
const PAGE = 25;

export function JobsPage({ query: { status = "", label = "", cursor } }) {
  const params = { status, label, cursor, limit: PAGE };
  const list = useData((signal) => ask("v1/jobs", { params, signal }), [status, label, cursor], {
    live: true,
  });
  const tabLink = (tab) => link("/", { status: tab, label });
  const tabs = TABS.map((tab) => [tabLink(tab), sentence(tab || "all")]);
  const next = list.data?.next;
  let content = html`<${Pending} of=${list} />`;
  if (list.data?.data.length)
    content = html`<${JobTable} jobs=${list.data.data} onChanged=${list.refresh} />`;
  else if (list.data) content = nothing(status, label, next);
  return html`<div class="stack">
    <${PageHead} title="Jobs" about=${ABOUT}><a class="button primary" href="#/new">New job</a><//>
    <${Tabs} label="Status" tabs=${tabs} current=${tabLink(status)} />
    <${LabelFilter} status=${status} label=${label} />
    <div class="card flush job-list">${content}</div>
    <div class="actions pager">
      ${cursor && html`<a class="button" href=${tabLink(status)}>Newest</a>`}
      ${next && html`<a class="button" href=${link("/", { status, label, cursor: next })}>Older</a>`}
    </div>
  </div>`;
}

function LabelFilter({ status, label }) {
  const [typed, setTyped] = useState(label);
  useLayoutEffect(() => setTyped(label), [label]);
  const filter = (event) => {
    event.preventDefault();
    go(link("/", { status, label: typed.trim() }));
  };
  return html`<form class="filters" onSubmit=${filter}>
    <${Labelled} label="Label">
      <input
        value=${typed}
        onInput=${({ target }) => setTyped(target.value)}
        placeholder="sweep=lr"
        pattern="[^=]+=.+"
        title="KEY=VALUE"
        autocomplete="off"
      />
    <//>
    <button>Filter</button>
    ${label &&
    html`<a class="button" href=${link("/sweep", { label })}>Compare as a sweep</a>
      <a class="button quiet" href=${link("/", { status })}>Clear</a>`}
  </form>`;
}

function JobTable({ jobs, onChanged }) {
  const owner = useOwner();
  const showsOwners = jobs.some((job) => job.owner !== owner);
  const rows = jobs.map((job) => row(job, showsOwners, onChanged));
  const keys = jobs.map((job) => job.id);
  return html`<${Table} headings=${HEADINGS} columns=${COLUMNS} rows=${rows} keys=${keys} />`;
}

function row(job, showsOwner, onChanged) {
  const about = [gameIds(job).join(" + "), job.spec.model.split("/").at(-1)];
  const reason = job.error ?? job.status_reason;
  const check = deliveredCheck(job);
  const submitted = new Date(job.created_at).toLocaleString();
  return [
    html`<${NameLink} job=${job} />
      <small>${[...about, ...(showsOwner ? [job.owner] : [])].join(" · ")}</small>
      <${LabelLinks} job=${job} />`,
    html`<${StatusBadge} job=${job} />
      ${reason && html`<small class="clipped" title=${reason}>${reason}</small>`}`,
    html`<${ProgressBar} job=${job} />`,
    check
      ? html`<b>${percent(check.win_rate)}</b>
          <small>${range(check.win_rate_ci, wholePercent)}</small>`
      : html`<span class="muted none">${NONE}</span>`,
    html`<time class="muted" datetime=${job.created_at} title=${submitted}>
      ${ago(job.created_at)}
    </time>`,
    html`<div class="actions"><${JobActions} job=${job} onChanged=${onChanged} /></div>`,
  ];
}

function nothing(status, label, next) {
  if (next) return html`<${Empty} title="None among these" advice="Older jobs may match." />`;
  if (label) return html`<${Empty} title="No ${status} jobs have this label" advice=${label} />`;
  if (status)
    return html`<${Empty}
      title="No ${status} jobs"
      advice="Jobs appear here as soon as they have that status."
    />`;
  const advice = html`Start from a preset, or send one with <code>scrimmage submit JOB</code>.`;
  return html`<${Empty} title="No jobs yet" advice=${advice}>
    <a class="button primary" href="#/new">Train your first model</a>
  <//>`;
}

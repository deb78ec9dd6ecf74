// A job's page: its heading and notices, above one of its tabs.

import { BeforeAfterTab } from "../games/before-after.js";
import { GamesTab } from "../games/browser.js";
import { DetailsTab } from "../job/details.js";
import { Heading, StatusNotice } from "../job/heading.js";
import { LeaderboardTab } from "../job/leaderboard.js";
import { LogsTab } from "../job/logs.js";
import { OverviewTab } from "../job/overview.js";
import { ask, jobPath, queryString } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { go } from "../lib/router.js";
import { html, useRef } from "../lib/view.js";
import { isEval, isOver, jobLink, playableGames } from "../parts/job-facts.js";
import { Tabs } from "../parts/layout.js";
import { NoSuchJob, Pending } from "../parts/states.js";
import { CheckpointsTab } from "../weights/checkpoints.js";
import { PlayTab } from "../weights/play.js";
import { PlaygroundTab } from "../weights/playground.js";

// A tab is given the `job`, its `query`, and `setQuery`, which changes part of that.
const TABS = {
  "": ["Overview", OverviewTab],
  checkpoints: ["Checkpoints", CheckpointsTab],
  playground: ["Playground", PlaygroundTab],
  play: ["Play", PlayTab],
  games: ["Games", GamesTab],
  "before-after": ["Before and after", BeforeAfterTab],
  logs: ["Logs", LogsTab],
  details: ["Details", DetailsTab],
};
const EVAL_TABS = {
  "": ["Leaderboard", LeaderboardTab],
  games: TABS.games,
  logs: TABS.logs,
  details: TABS.details,
};
/** A chat or a game exists only in its tab, so these are hidden and not removed. */
const LASTING = ["playground", "play"];

function tabsOf(job) {
  if (isEval(job)) return EVAL_TABS;
  const { play, ...others } = TABS;
  return playableGames(job).length ? TABS : others;
}

export function JobPage({ id, tab = "", query }) {
  const loaded = useData((signal) => ask(jobPath(id), { signal }), [id], {
    live: (job) => !isOver(job),
  });
  // Each tab that has been opened, with the choices that it was left with.
  const queries = useRef({}).current;
  const job = loaded.data;
  if (loaded.error?.status === 404) return html`<${NoSuchJob} />`;
  if (!job) return html`<${Pending} of=${loaded} />`;

  const tabs = tabsOf(job);
  const current = tab in tabs ? tab : "";
  queries[current] = query;
  const href = (name, changes) => jobLink(job, name) + queryString({ ...queries[name], ...changes });
  const onChanged = (verb) => (verb === "delete" ? go("#/") : loaded.refresh());

  function panel([name, [, Tab]]) {
    if (name !== current && !(name in queries && LASTING.includes(name))) return null;
    const setQuery = (changes) => go(href(name, changes), { replace: true });
    return html`<div key=${name} class="stack" hidden=${name !== current}>
      <${Tab} job=${job} query=${queries[name]} setQuery=${setQuery} />
    </div>`;
  }

  const links = Object.entries(tabs).map(([name, [label]]) => [href(name), label]);
  return html`<div class="stack">
    <${Heading} job=${job} onChanged=${onChanged} />
    <${Tabs} label="Job" tabs=${links} current=${href(current)} />
    <${StatusNotice} job=${job} linksToLog=${current !== "logs"} />
    ${Object.entries(tabs).map(panel)}
  </div>`;
}

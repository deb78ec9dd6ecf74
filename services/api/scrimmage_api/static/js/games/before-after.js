// One seed, so one puzzle, as the model played it before and after training.

import { useData } from "../lib/data.js";
import { sentence, signed } from "../lib/format.js";
import { html } from "../lib/view.js";
import { gameIds, isOver } from "../parts/job-facts.js";
import { Labelled, Select } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";
import { Badge, Transcript, openEpisode, outcomeName, stageTitle } from "./card.js";
import { episodePage, following } from "./paging.js";
import { WordleBoard, isWordle } from "./wordle.js";

const SPLITS = {
  test: "Test: base, warm start and final",
  eval: "Eval: first and latest progress check",
};
const TEST_ORDER = ["script", "base", "warm_start", "final"];

export function BeforeAfterTab({ job, query, setQuery }) {
  const byDefault = job.result || !job.step ? "test" : "eval";
  const split = Object.hasOwn(SPLITS, query.split) ? query.split : byDefault;
  const games = gameIds(job);
  const game = games.includes(query.game) ? query.game : games[0];
  const load = (signal) => (split === "test" ? tests : firstAndLatestCheck)(job, game, signal);
  const loaded = useData(load, [split, game], following(job));

  const bySeed = Map.groupBy(loaded.data ?? [], ({ seed }) => String(seed));
  const seeds = [...bySeed.keys()].sort((a, b) => a - b);
  const seed = query.seed || seeds[0];
  const played = bySeed.get(seed);
  const seedChoices = [
    ...(played ? [] : [[seed, "Choose one"]]),
    ...seeds.map((each) => [each, `${each} (${outcomeName(job, bySeed.get(each).at(-1))})`]),
  ];
  const choice = (name, choices, value) =>
    html`<${Labelled} label=${sentence(name)}>
      <${Select}
        choices=${choices}
        value=${value}
        onChoose=${(chosen) => setQuery({ split, [name]: chosen })}
      />
    <//>`;

  let content = html`<${Pending} of=${loaded} />`;
  if (played)
    content = html`<div class="side-by-side">${played.map((each) => column(job, each))}</div>`;
  else if (loaded.data) {
    const [title, advice] = seeds.length ? notKept(seed, seeds) : nothingPlayed(job);
    content = html`<div class="card"><${Empty} title=${title} advice=${advice} /></div>`;
  }
  const gameChoices = games.map((each) => [each, each]);
  return html`
    <div class="filters">
      ${choice("split", Object.entries(SPLITS), split)}
      ${games.length > 1 && choice("game", gameChoices, game)}
      ${seeds.length > 0 && choice("seed", seedChoices, seed)}
    </div>
    ${content}
  `;
}

async function tests(job, game, signal) {
  const { data } = await episodePage(job, { split: "test", game, limit: 100 }, signal);
  return data.sort((a, b) => TEST_ORDER.indexOf(a.stage) - TEST_ORDER.indexOf(b.stage));
}

async function firstAndLatestCheck(job, game, signal) {
  const check = async (order) =>
    (await episodePage(job, { split: "eval", game, order, limit: 1 }, signal)).data;
  const [first, latest] = await Promise.all(["earliest", "latest"].map(check));
  return first[0]?.step < latest[0]?.step ? [...first, ...latest] : latest;
}

function notKept(seed, seeds) {
  const kept = seeds.length > 1 ? `seeds ${listed(seeds)}` : `seed ${seeds[0]}`;
  return [
    `Seed ${seed} isn't kept`,
    `An evaluation keeps the games of only its first seeds. This job has ${kept}.`,
  ];
}

/** Seeds that follow one another are given by their ends, as in "0 to 6, 8 and 10 to 15". */
function listed(seeds) {
  const runs = [];
  for (const seed of seeds)
    if (seed - runs.at(-1)?.at(-1) === 1) runs.at(-1).push(seed);
    else runs.push([seed]);
  const parts = runs.flatMap((run) => (run.length > 2 ? `${run[0]} to ${run.at(-1)}` : run));
  return new Intl.ListFormat("en-GB").format(parts);
}

function nothingPlayed(job) {
  if (!job.spec.evaluation.episodes)
    return ["Nothing to compare", "This job has evaluation turned off."];
  if (isOver(job)) return ["Nothing to compare", "The job kept no game from this split."];
  return ["Nothing to compare yet", "Games appear here once an evaluation on this split is done."];
}

const column = (job, episode) =>
  html`<section key="${episode.stage} ${episode.step}" class="card stack">
    <div class="spread">
      <div class="facts">
        <h2>${stageTitle(episode)}</h2>
        <${Badge} job=${job} episode=${episode} />
      </div>
      <button class="quiet" type="button" onClick=${() => openEpisode(job, episode)}>
        Reward ${signed(episode.reward)}
      </button>
    </div>
    <${isWordle(episode) ? WordleBoard : Transcript} job=${job} episode=${episode} />
  </section>`;

// What a job plays: one of the service's games, a dataset, a game of the user's own, or a mixture.

import { setAt } from "../lib/paths.js";
import { html } from "../lib/view.js";
import { DATASET } from "../parts/job-facts.js";
import { DATASET_FIELDS, DatasetRows } from "./dataset.js";
import { swap } from "./draft.js";
import { Fields } from "./field.js";
import { GameList, gameChoices } from "./game-list.js";
import { graderSection } from "./grader.js";
import { UploadField } from "./uploads.js";

const TASKS = { game: "A game", dataset: "A dataset", file: "Your own game", mixture: "A mixture" };
const OF_A_GAME = [
  ...["game.options", "game.players", "opponent", "curriculum"],
  ...["warm_start.script", "evaluation.script", "evaluation.opponent"],
];
// A preset's limit fits its game's moves, and a user's game may have no script to imitate.
const OF_A_TASK = ["dataset", "grader", "sampling.max_tokens_per_turn", "warm_start.episodes"];
const OWN_GAME = [
  {
    path: "game.file",
    label: "Game file",
    Field: UploadField,
    code: true,
    isRequired: true,
    description: "A Python file, a wheel, or a folder as a `.zip`.",
  },
  {
    path: "game.id",
    label: "Game id",
    description: "Needed only if the file holds several games.",
  },
];
const MIXTURE = {
  path: "game.mixture",
  label: "Games as JSON",
  type: "list",
  rows: 3,
  example: '["wordle", {"id": "countdown", "weight": 2}]',
  description: "Each is an id, or has an `id` and any `options` and `weight`. `dataset` is yours.",
};

function settingsOf(games, job) {
  const signals = games.find(({ id }) => id === job.game?.id)?.signals ?? [];
  return [...OF_A_GAME, ...signals.map((name) => `rewards.${name}`)];
}

export function taskField({ task }, { games, allowsCode }) {
  function set(draft, chosen) {
    const first = games[0]?.id;
    const game = {
      game: { id: first },
      dataset: { id: DATASET },
      mixture: { mixture: [(draft.task !== "file" && draft.job.game?.id) || first] },
    }[chosen];
    const episodes = chosen === "file" ? undefined : draft.job.warm_start?.episodes;
    const paths = ["game", ...settingsOf(games, draft.job), ...OF_A_TASK];
    const { dataset, grader } = chosen === "mixture" ? structuredClone(draft.job) : {};
    const fresh = { game, dataset, grader, "warm_start.episodes": episodes };
    const way = draft.shelf[`way of ${chosen}`] ?? (grader ? draft.way : "match");
    draft.shelf[`way of ${draft.task}`] = draft.way;
    swap(draft, `task ${draft.task}`, `task ${chosen}`, paths, fresh);
    Object.assign(draft, { task: chosen, way });
  }

  return {
    id: "task",
    // A dataset has no other field for the game.
    path: task === "dataset" ? "game.id" : "",
    label: "Task",
    choices: Object.entries(TASKS).filter(
      ([name]) => name !== "file" || allowsCode || task === "file",
    ),
    value: task,
    set,
    description: allowsCode ? "" : "This service doesn't run users' code.",
  };
}

export function gameField(game, games) {
  function set(draft, id) {
    swap(draft, `game ${draft.job.game?.id}`, `game ${id}`, settingsOf(games, draft.job));
    setAt(draft.job, "game.id", id);
  }

  const list = { List: GameList, choices: gameChoices(games) };
  return { path: "game.id", label: "Game", description: game?.description, set, ...list };
}

export function playsDataset({ task, job }) {
  if (task !== "mixture") return task === "dataset";
  const games = job.game?.mixture;
  // While the list is half typed, the dataset's fields stay as they were.
  if (!Array.isArray(games)) return Boolean(job.dataset);
  return games.some((game) => (game?.id ?? game) === DATASET);
}

export function taskSections(draft, { allowsCode }) {
  return [
    draft.task === "file" && {
      title: "Your own game",
      about: "It is checked, in an env of the job's own, before the trainer starts.",
      fields: OWN_GAME,
      body: html`<${Fields} class="halves" fields=${OWN_GAME} />`,
    },
    draft.task === "mixture" && {
      title: "Mixture",
      about: "The games take turns, in proportion to their weights.",
      fields: [MIXTURE],
    },
    playsDataset(draft) && {
      title: "Dataset",
      about: "Each row is one prompt, and the model's reply to it is graded.",
      fields: DATASET_FIELDS,
      body: html`<${DatasetRows} />`,
    },
    playsDataset(draft) && graderSection(draft, allowsCode),
  ];
}

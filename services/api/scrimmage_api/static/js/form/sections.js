// Which fields the form shows, and where.

import { h, show } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { isUnder, setAt } from "../lib/paths.js";
import { soundness } from "../parts/game-facts.js";
import { DATASET, ONLY_FOR_TRAINING } from "../parts/job-facts.js";
import { card } from "../parts/layout.js";
import { field } from "./field.js";
import { plainFields } from "./schema.js";
import { taskCards, taskField } from "./task.js";
import { uploadField } from "./uploads.js";

const MAIN = {
  "training.steps": "Steps",
  "training.groups_per_step": "Groups per step",
  "training.num_generations": "Episodes in a group",
  "training.learning_rate": "Learning rate",
  "training.loss.type": "Loss function",
  "training.loss.kl": "KL weight",
  "training.keep_every": "Keep weights every",
  "warm_start.episodes": "Warm-start games",
  "sampling.max_tokens_per_turn": "Tokens per turn",
  "evaluation.every": "Evaluate every",
  "evaluation.episodes": "Evaluation games",
};
const FOR_A_DATASET = {
  "warm_start.episodes": {
    label: "Warm-start rows",
    description: "Rows whose answer is imitated before RL. 0 turns that off.",
  },
  "training.num_generations": { label: "Replies to a row" },
  "sampling.max_tokens_per_turn": { label: "Tokens in a reply" },
  "evaluation.episodes": { label: "Evaluation rows" },
};
const CHATS = {
  path: "warm_start.file",
  label: "Warm-start file",
  description: "Optional. Chats to imitate before RL, as JSON Lines.",
};
const OPTIONS = {
  path: "game.options",
  label: "Options as JSON",
  type: "json",
  example: '{"size": 3}',
};
const CURRICULUM = {
  path: "curriculum",
  label: "Stages as JSON",
  type: "list",
  rows: 4,
  example: '[{"options": {"word_length": 3}, "until": {"win_rate": 0.4, "steps": 100}}]',
  description:
    "Easier stages to train on before the game itself. Each lays its `options` over the game's, " +
    "`until` a win rate or a number of steps.",
};
const PLAYERS = {
  path: "players",
  type: "lines",
  rows: 4,
  example: "base\nrandom",
  description: "One to a line: `base`, `JOB@STEP`, a model, a script or `endpoint:NAME`.",
};
const LABELS = {
  path: "labels",
  type: "pairs",
  rows: 1,
  example: "sweep=lr",
  description: "One `KEY=VALUE` to a line. Jobs are listed and compared by them.",
};
const ONLY_FOR_EVALUATION = ["players", "evaluation.round_robin"];
const REWARDS = "win draw loss forfeit score invalid cut_off tokens turns".split(" ");
const SHOWN_ELSEWHERE = [
  ...["name", "kind", "model", "game", "dataset", "grader", "resume_from", "opponent.name"],
  CHATS.path,
  ...Object.keys(MAIN),
];

/** `redraw` is called when a choice changes which fields there are, with the task if that did. */
export function sections(job, task, { schemas, games, models, uploads }, redraw) {
  const known = plainFields(schemas.JobSpecInput, schemas);
  const named = (path) => known.find((each) => each.path === path);
  const game = task === "game" ? games.find((each) => each.id === job.game?.id) : undefined;
  const isDataset = task === "dataset";
  // Only the job's own env can tell how many play a user's game.
  const counts = game?.player_counts ?? [];
  const hasOpponent = Math.max(game?.players ?? 1, ...counts) > 1 || task === "file";
  const isEval = job.kind === "eval";
  const applies = ({ path }) =>
    !(isEval ? ONLY_FOR_TRAINING : ONLY_FOR_EVALUATION).some((prefix) => isUnder(path, prefix));
  const rewards = [REWARDS, hasOpponent ? "opponent_forfeit" : [], game?.signals ?? []].flat();
  const grid = (fields) =>
    h(
      ".fields",
      fields.map((each) => (each instanceof Node ? each : applies(each) && field(job, each))),
    );

  function forgetGame() {
    for (const signal of game?.signals ?? []) delete job.rewards?.[signal];
    delete job.warm_start?.script;
    delete job.evaluation?.script;
    delete job.evaluation?.opponent;
    delete job.opponent;
    delete job.curriculum;
  }

  function gameChanged() {
    forgetGame();
    job.game = { id: job.game.id };
    redraw();
  }

  function taskChanged(chosen) {
    forgetGame();
    delete job.dataset;
    delete job.grader;
    // A preset's limit fits its game's moves, and a user's game may have no script to imitate.
    setAt(job, "sampling.max_tokens_per_turn", undefined);
    if (chosen === "file") setAt(job, "warm_start.episodes", undefined);
    setAt(job, "game", { game: { id: games[0]?.id }, dataset: { id: DATASET } }[chosen]);
    redraw(chosen);
  }

  function kindChanged() {
    // The service gives each kind its own number of GPUs.
    const unused = [...(isEval ? ONLY_FOR_EVALUATION : ONLY_FOR_TRAINING), "resources.gpus"];
    for (const path of unused) setAt(job, path, undefined);
    redraw();
  }

  const basics = [
    named("name"),
    "resume_from" in job
      ? { ...named("resume_from"), description: "The job to go on from." }
      : { ...named("kind"), changed: kindChanged },
    {
      path: "model",
      choices: choices(models, job.model),
      description: "The models that this service offers.",
    },
    taskField(task, uploads, taskChanged),
    task === "game" && {
      path: "game.id",
      label: "Game",
      choices: gameChoices(games, job.game?.id),
      description: game?.description,
      changed: gameChanged,
    },
    (counts.length > 0 || task === "file" || job.game?.players != null) && {
      ...named("game.players"),
      label: "Number of players",
      default: game?.players,
      ...(counts.length > 0 && { enum: [...new Set([...counts, job.game.players ?? counts[0]])] }),
    },
    ...(hasOpponent
      ? [
          {
            ...named("opponent.name"),
            label: "Opponent",
            suggestions: ["self", "base", "pool", ...(game?.scripts ?? [])],
          },
        ]
      : []),
    LABELS,
  ].filter(Boolean);
  const options = plainFields(
    game?.options_schema,
    game?.options_schema.$defs,
    "game.options.",
  ).filter(({ path }) => path !== "game.options.players" || job.game.options?.players != null);
  // A user's game has no schema yet, and an outside server's gives only names.
  const described = game?.options_schema.properties;
  const isUntyped = (option) => !Object.keys(option).length;
  const hasFreeOptions = !isDataset && (!described || Object.values(described).some(isUntyped));
  const description = described && `It takes ${Object.keys(described).join(", ")}.`;
  const weights = [...new Set([...rewards, ...Object.keys(job.rewards ?? {})])].map((name) => ({
    path: `rewards.${name}`,
    type: "number",
    default: schemas.JobSpecInput.properties.rewards.default[name] ?? 0,
  }));
  const rest = known.filter(
    ({ path }) =>
      applies({ path }) &&
      !SHOWN_ELSEWHERE.some((prefix) => isUnder(path, prefix)) &&
      !(isDataset && path === "sampling.system_prompt") &&
      (hasOpponent || !path.includes("opponent")),
  );
  const maxTurns = rest.find(({ path }) => path === "sampling.max_turns");
  const caveats = h(".stack");
  maxTurns.changed = () => {
    show(caveats, game && soundness(game, job.sampling?.max_turns ?? maxTurns.default));
    caveats.hidden = !caveats.firstChild;
  };
  maxTurns.changed();
  const restBySection = Map.groupBy(rest, ({ path }) =>
    path.includes(".") ? path.replace(/\.\w+$/, "") : "job",
  );
  const main = Object.entries(MAIN).map(([path, label]) => ({
    ...named(path),
    label,
    ...(isDataset && FOR_A_DATASET[path]),
  }));
  return [
    card(isEval ? "What to score" : "What to train", null, h(".stack", grid(basics), caveats)),
    taskCards(task, job, uploads, redraw),
    card(
      isEval ? "Evaluation" : "Training",
      "An empty field takes its default.",
      h(
        ".stack",
        grid([PLAYERS, ...main]),
        !isEval && h(".halves", uploadField(job, CHATS, uploads, redraw)),
      ),
    ),
    (hasFreeOptions || options.length > 0) &&
      fold("Game options", grid(hasFreeOptions ? [{ ...OPTIONS, description }] : options)),
    !isEval && !isDataset && fold("Curriculum", field(job, CURRICULUM)),
    fold(
      "Reward weights",
      h("p.muted", "An episode's reward is the sum of each weight times its measure."),
      grid(weights),
    ),
    fold(
      "More settings",
      [...restBySection].map(([name, fields]) => [
        h("h3", sentence(name.replace(".", ": "))),
        grid(fields),
      ]),
    ),
  ];
}

/** What the job names stays a choice even if it isn't on offer, so that the service can say so. */
function choices(offered, current) {
  return [...new Set([...offered.map((each) => each.id), current])]
    .filter(Boolean)
    .map((id) => [id, id]);
}

/** Ids such as `reasoning-gym/...` are many, so each prefix is a group after the rest. */
function gameChoices(games, current) {
  const grouped = choices(games, current).map(([id]) => [id, id, id.match(/^(.+?)\//)?.[1]]);
  return grouped.sort((a, b) => Boolean(a[2]) - Boolean(b[2]));
}

function fold(title, ...content) {
  return h("details.card", h("summary", title), content);
}

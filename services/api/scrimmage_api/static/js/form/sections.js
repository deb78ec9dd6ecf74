// Which fields the form shows, and where.

import { sentence } from "../lib/format.js";
import { isMapping, isUnder, setAt } from "../lib/paths.js";
import { html } from "../lib/view.js";
import { Soundness } from "../parts/game-facts.js";
import { ONLY_FOR_TRAINING } from "../parts/job-facts.js";
import { Card } from "../parts/layout.js";
import { swap } from "./draft.js";
import { Fields } from "./field.js";
import { fieldsOf } from "./schema.js";
import { gameField, playsDataset, taskField, taskSections } from "./task.js";
import { withTrlTerms } from "./trl-terms.js";
import { UploadField } from "./uploads.js";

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
const RENAMED = { "warm_start.learning_rate": "Warm-start learning rate" };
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
  Field: UploadField,
  description: "Optional. Chats to imitate before RL, as JSON Lines.",
};
const OPTIONS = {
  path: "game.options",
  label: "Options as JSON",
  type: "object",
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
const LORA = "training.lora";
const ONLY_FOR_EVALUATION = ["players", "evaluation.round_robin"];
const REWARDS = "win draw loss forfeit score invalid cut_off tokens turns".split(" ");
const SHOWN_ELSEWHERE = [
  ...["name", "kind", "labels", "model", "game", "dataset", "grader", "curriculum", "players"],
  ...["resume_from", "opponent.name", "rewards", CHATS.path],
  ...Object.keys(MAIN),
];

/** Each has a `title` and its `fields`, and may have `about`, `isFolded`, `layout` or a `body`. */
export function sectionsOf(draft, offer) {
  const { job, task } = draft;
  const labelled = offer.known.map((about) => ({
    ...about,
    label: MAIN[about.path] ?? RENAMED[about.path],
    ...(task === "dataset" && FOR_A_DATASET[about.path]),
  }));
  const known = withTrlTerms(labelled, job);
  const game = task === "game" ? offer.games.find(({ id }) => id === job.game?.id) : undefined;
  const isEval = `${job.kind}`.toLowerCase() === "eval";
  const unused = isEval ? ONLY_FOR_TRAINING : ONLY_FOR_EVALUATION;
  const facts = {
    ...draft,
    offer,
    known,
    game,
    isEval,
    // Only the job's own env can tell how many play a user's game.
    hasOpponent:
      ["file", "mixture"].includes(task) ||
      Math.max(game?.players, ...(game?.player_counts ?? [])) > 1,
    named: (path) => known.find((about) => about.path === path),
    applies: (about) => about && !unused.some((prefix) => isUnder(about.path, prefix)),
  };
  const hasOneGame = ["game", "file"].includes(task);
  return [
    basics(facts),
    ...taskSections(draft, offer),
    main(facts),
    hasOneGame && options(facts),
    hasOneGame &&
      !isEval && { title: "Curriculum", isFolded: true, layout: "stack", fields: [CURRICULUM] },
    rewards(facts),
    more(facts),
  ].filter((section) => section?.fields?.length);
}

export function Section({ title, about, isFolded, layout, fields, body }) {
  const content = body ?? html`<${Fields} class=${layout} fields=${fields} />`;
  if (!isFolded) return html`<${Card} title=${title} about=${about}>${content}<//>`;
  return html`<details class="card settings">
    <summary>${title}</summary>
    ${about && html`<p class="muted">${about}</p>`}${content}
  </details>`;
}

function basics({ job, task, typed, offer, game, isEval, hasOpponent, named, applies }) {
  function setKind(draft, kind) {
    // The service gives each kind its own number of GPUs.
    const paths = [...(isEval ? ONLY_FOR_EVALUATION : ONLY_FOR_TRAINING), "resources.gpus"];
    swap(draft, `kind ${isEval ? "eval" : "train"}`, `kind ${kind}`, paths);
    draft.job.kind = kind;
  }

  const counts = game?.player_counts ?? [];
  const fields = [
    named("name"),
    !isEval && (job.resume_from != null || "resume_from" in typed)
      ? { ...named("resume_from"), description: "The job to go on from." }
      : { ...named("kind"), set: setKind },
    {
      path: "model",
      choices: offer.models.map(({ id }) => [id, id]),
      default: offer.models[0]?.id,
      description: "The models that this service offers.",
    },
    taskField({ task }, offer),
    task === "game" && gameField(game, offer.games),
    (counts.length > 0 || task === "file" || job.game?.players != null) && {
      ...named("game.players"),
      label: "Number of players",
      default: game?.players,
      ...(counts.length > 0 && { enum: counts }),
    },
    hasOpponent && {
      ...named("opponent.name"),
      label: "Opponent",
      suggestions: ["self", "base", "pool", ...(game?.scripts ?? [])],
    },
    LABELS,
  ].filter(applies);
  const maxTurns = job.sampling?.max_turns ?? named("sampling.max_turns").default;
  const body = html`<div class="stack">
    <${Fields} fields=${fields} />
    ${game && html`<${Soundness} game=${game} maxTurns=${maxTurns} />`}
  </div>`;
  return { key: "basics", title: isEval ? "What to score" : "What to train", fields, body };
}

function main({ isEval, named, applies }) {
  const fields = [PLAYERS, ...Object.keys(MAIN).map(named)].filter(applies);
  return {
    title: isEval ? "Evaluation" : "Training",
    about: "An empty field takes its default.",
    fields: [...fields, CHATS].filter(applies),
    body: html`<div class="stack">
      <${Fields} fields=${fields} />
      ${!isEval && html`<${Fields} class="halves" fields=${[CHATS]} />`}
    </div>`,
  };
}

function options({ job, game }) {
  const schema = game?.options_schema;
  // A user's game has no schema yet, and an outside server's gives only names.
  const described = schema?.properties;
  const isFree = !described || Object.values(described).some((each) => !Object.keys(each).length);
  const description = described && `It takes ${Object.keys(described).join(", ")}.`;
  const fields = fieldsOf(schema, schema?.$defs, "game.options.").filter(
    ({ path }) => path !== "game.options.players" || job.game.options?.players != null,
  );
  return {
    title: "Game options",
    isFolded: true,
    fields: isFree ? [{ ...OPTIONS, description }] : fields,
  };
}

function rewards({ job, typed, game, hasOpponent, named }) {
  const names = [
    ...[REWARDS, hasOpponent ? "opponent_forfeit" : [], game?.signals ?? []].flat(),
    ...Object.keys(isMapping(job.rewards) ? job.rewards : {}),
    // One that is emptied keeps its field, as it may be about to get another weight.
    ...Object.keys(typed).flatMap((path) => path.match(/^rewards\.(.+)/)?.[1] ?? []),
  ].filter((name) => /^[^.]+$/.test(name));
  return {
    title: "Reward weights",
    about: "An episode's reward is the sum of each weight times its measure.",
    isFolded: true,
    fields: [...new Set(names)].map((name) => ({
      path: `rewards.${name}`,
      type: "number",
      default: named("rewards").default[name] ?? 0,
    })),
  };
}

function more({ known, hasOpponent, applies, ...draft }) {
  const isFull = draft.job.training?.lora === null;
  const weights = {
    path: LORA,
    label: "Trained weights",
    isSwitch: true,
    choices: [
      ["lora", "A LoRA adapter"],
      ["full", "All of them"],
    ],
    value: isFull ? "full" : "lora",
    set(edited, chosen) {
      swap(edited, isFull ? "full" : "lora", chosen, [LORA], { [LORA]: {} });
      if (chosen === "full") setAt(edited.job, LORA, null);
    },
    description: "Training them all needs a sampler that serves no other job.",
  };
  const fields = known
    .flatMap((about) => (about.path === `${LORA}.rank` ? [weights, about] : about))
    .filter(
      ({ path }) =>
        applies({ path }) &&
        !SHOWN_ELSEWHERE.some((prefix) => isUnder(path, prefix)) &&
        !(isFull && path.startsWith(`${LORA}.`)) &&
        !(playsDataset(draft) && path === "sampling.system_prompt") &&
        (hasOpponent || !path.includes("opponent")),
    );
  const groups = Map.groupBy(fields, ({ path }) =>
    path === LORA ? LORA : path.includes(".") ? path.replace(/\.\w+$/, "") : "job",
  );
  const body = [...groups].map(
    ([name, members]) =>
      html`<div key=${name}>
        <h3>${sentence(name.replace(".", ": "))}</h3>
        <${Fields} fields=${members} />
      </div>`,
  );
  return { title: "More settings", isFolded: true, fields, body };
}

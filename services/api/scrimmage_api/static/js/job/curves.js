// The charts on a job's page.

import { count, number, percent, sentence } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Chart, seriesColour } from "../parts/chart.js";
import { gameIds } from "../parts/job-facts.js";
import { progressLine, stepLine } from "./live-series.js";

const rate = { format: percent, isRate: true };
const exponential = (value) => (value ? value.toExponential(1) : number(value));
const lines = (labels) => (series) =>
  Object.entries(labels).map(([name, label]) => ({ label, ...stepLine(series, name) }));

/** A line for each of `prefix.*` that is ever other than zero. */
const family = (prefix) => (series) =>
  Object.keys(series.values)
    .filter((name) => name.startsWith(prefix) && series.values[name].some(Boolean))
    .map((name) => ({ label: sentence(name.slice(prefix.length)), ...stepLine(series, name) }));

const WIN_RATE = {
  title: "Win rate",
  about: "Training games, and progress checks on the eval split with their 95% interval.",
  ...rate,
  height: 230,
  lines: (series) => [
    { label: "Progress checks", ...progressLine(series) },
    { label: "Training", colour: "muted", faint: true, ...stepLine(series, "win_rate") },
    ...(series.values.opponent_forfeit_rate?.some(Boolean)
      ? [{ label: "Opponent forfeits", faint: true, ...stepLine(series, "opponent_forfeit_rate") }]
      : []),
  ],
};
const REWARD = {
  title: "Reward",
  about: "The mean over a step's episodes, and the weighted parts that add up to it.",
  format: number,
  height: 230,
  lines: (series) => [
    { label: "Total", colour: "text", ...stepLine(series, "reward") },
    ...family("reward_parts.")(series),
  ],
};
const SMALL = [
  {
    title: "Invalid moves",
    about: "Refused by the game, or cut off.",
    ...rate,
    lines: lines({ invalid_rate: "Invalid", cut_off_rate: "Cut off" }),
  },
  {
    title: "Entropy",
    about: "Near zero, it has stopped exploring.",
    format: number,
    lines: lines({ entropy: "Nats a token" }),
  },
  {
    title: "Throughput",
    about: "Sampled tokens a second.",
    format: number,
    lines: lines({ sampled_tokens_per_second: "Tokens" }),
  },
  {
    title: "Time in a step",
    about: "Seconds in each phase.",
    format: number,
    lines: family("seconds_by_phase."),
  },
  {
    title: "Gradient norm",
    about: "Before clipping.",
    format: number,
    lines: lines({ grad_norm: "Norm" }),
  },
  {
    title: "Sampler gap",
    about: "Its log-probabilities against the trainer's.",
    format: exponential,
    lines: lines({ logprob_gap: "Mean gap" }),
  },
  {
    title: "Clipped tokens",
    about: "Those whose importance ratio was out of the loss's bounds.",
    format: percent,
    lines: lines({ clipped_rate: "Clipped" }),
  },
];
/** These stay hidden while they have no line. */
const OPTIONAL = [
  {
    title: "Win rate by role",
    about: "Every seat is trained, each against its own role's baseline.",
    ...rate,
    lines: (series) =>
      Object.keys(series.values).flatMap((name) => {
        const role = name.match(/^by_role\.(.+)\.win_rate$/)?.[1];
        return role ? { label: sentence(role), ...stepLine(series, name) } : [];
      }),
  },
  {
    title: "Stop reasons",
    about: "Why episodes ended.",
    ...rate,
    lines: family("stop_reasons."),
  },
];
const KL = {
  title: "KL divergence",
  about: "From the weights that RL started from.",
  format: exponential,
  lines: lines({ kl: "Nats a token" }),
};

const gameWinRate = (game) => ({
  title: `Win rate in ${game}`,
  ...rate,
  lines: (series) => [
    { label: "Progress checks", ...progressLine(series, (each) => each.by_game[game]) },
    {
      label: "Training",
      colour: "muted",
      faint: true,
      ...stepLine(series, `by_game.${game}.win_rate`),
    },
  ],
});

export function Curves({ job, series }) {
  const marks = Object.entries(series.stages).map(([stage, x]) => ({
    label: `Stage ${Number(stage) + 1}`,
    x,
  }));
  function chart(about) {
    const drawn = about.lines(series).map((line, i) => ({ colour: seriesColour(i), ...line }));
    return html`<${Chart} key=${about.title} ...${about} lines=${drawn} marks=${marks} />`;
  }
  const large = [WIN_RATE, REWARD, ...(job.spec.game.mixture ? gameIds(job).map(gameWinRate) : [])];
  const small = [
    ...SMALL,
    ...(job.spec.training.loss?.kl ? [KL] : []),
    ...OPTIONAL.filter((about) => about.lines(series).length),
  ];
  const { steps_per_point } = series;
  const note = [
    marks.length > 0 &&
      `Training goes through ${(job.spec.curriculum?.length ?? 0) + 1} stages. The last is the ` +
        "job's own game, which every progress check plays.",
    steps_per_point > 1 && `Each point is the mean of ${count(steps_per_point)} steps.`,
  ].filter(Boolean);
  return html`
    <div class="halves">${large.map(chart)}</div>
    <div class="thirds">${small.map(chart)}</div>
    ${note.length > 0 && html`<small>${note.join(" ")}</small>`}
  `;
}

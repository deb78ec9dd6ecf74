// An evaluation job's result: its players in order, and who beat whom.

import { NONE, fixed, percent, plural, range, whole, wholePercent } from "../lib/format.js";
import { html } from "../lib/view.js";
import {
  NOT_PAIRED,
  UNSCORED,
  intervalBar,
  rateChange,
  wins,
  withInterval,
} from "../parts/figures.js";
import { revisionsNote } from "../parts/game-facts.js";
import { WeightsLink, isOver, jobLink } from "../parts/job-facts.js";
import { Card, Table } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";
import { useSeries } from "./live-series.js";
import { UnderWay, Warnings } from "./news.js";

const FIGURE = "figures-cell";

export function LeaderboardTab({ job }) {
  const loaded = useSeries(job);
  const series = loaded.data;
  if (!series) return html`<${Pending} of=${loaded} />`;
  return html`
    <${Warnings} job=${job} series=${series} />
    ${job.result ? boards(job) : html`<div class="card">${noResult(job, series.activity)}</div>`}
  `;
}

function noResult(job, activity) {
  if (isOver(job))
    return html`<${Empty}
      title="No leaderboard"
      advice="The job ended before every match was played."
    />`;
  return html`<${UnderWay}
    job=${job}
    activity=${activity}
    title="No leaderboard yet"
    advice="It appears once these have played: ${job.spec.players.join(", ")}."
  />`;
}

function boards(job) {
  const { players, pairings } = job.result;
  const perGame = Object.keys(players[0].by_game).map((game) => {
    const parts = players.map(({ player, by_game }) => ({ ...by_game[game], player }));
    return html`<${Card} title="In ${game}">${standings(parts, { ranked: false })}<//>`;
  });
  const about = [method(job), " ", revisionsNote(job.result)];
  return html`
    <${Card} title="Leaderboard" about=${about}>${standings(players)}<//>
    ${pairings && headToHead(job)}${perGame}
  `;
}

function method({ spec, result: { players, pairings } }) {
  const [{ episodes, opponent, unscored = 0 }] = players;
  const seen = players.filter((each) => !each.held_out).map((each) => each.player);
  const whom = seen.length < players.length ? ` for ${seen.join(", ")}` : "";
  const heldOut = seen.length ? ` The games weren't held out from training${whom}.` : "";
  if (pairings)
    return (
      "Each pair met from both seats. Ratings are Bradley-Terry, on Elo's scale, with 95% " +
      "intervals: 400 more means odds of 10 to 1, and the players' mean is 1000. " +
      `An opponent's forfeit counts for the rating, but not among the wins.${heldOut}`
    );
  const isPaired = players.every((each) => each.gain?.paired !== false);
  const games =
    `${isPaired ? "the same " : ""}${plural(episodes + unscored, "test game")}` +
    (opponent ? ` against ${opponent}` : "");
  const how = isPaired ? ", seed by seed." : `. ${NOT_PAIRED}`;
  const gain = players.length > 1 ? ` A gain is over ${spec.players[0]}${how}` : "";
  const failed = players.some((each) => each.unscored) ? ` ${UNSCORED}` : "";
  return `Each played ${games}. Intervals are 95%.${gain}${heldOut}${failed}`;
}

function standings(players, { ranked = true } = {}) {
  const isRated = players[0].rating != null;
  const isForTwo = isRated || Boolean(players[0].opponent);
  const ends = players.flatMap((each) => each.rating_ci ?? []);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const scaled = (rating) => (high > low ? (rating - low) / (high - low) : 0.5);
  const rating = (each) => withInterval(whole(each.rating), range(each.rating_ci, whole));
  const bar = (each, place) =>
    isRated
      ? intervalBar(scaled(each.rating), each.rating_ci.map(scaled), !place)
      : intervalBar(each.win_rate, each.win_rate_ci, ranked && !place);
  const columns = [
    ranked && ["Rank", "rank", (_, place) => place + 1],
    ["Player", "player", (each) => html`<${WeightsLink} name=${each.player} />`],
    isRated ? ["Rating", FIGURE, rating] : ["Wins", FIGURE, wins],
    ["", "bar", bar],
    isRated && ["Wins", FIGURE, wins],
    players.some((each) => each.gain) && [
      "Gain",
      FIGURE,
      (each) => (each.gain ? rateChange(each.gain.win_rate) : NONE),
    ],
    isForTwo && ["Draws", FIGURE, (each) => percent(each.draw_rate)],
    ranked && ["Forfeits", FIGURE, (each) => percent(each.forfeit_rate)],
    isForTwo && ["Opponent forfeits", FIGURE, (each) => percent(each.opponent_forfeit_rate)],
    ["Invalid moves", FIGURE, (each) => percent(each.invalid_rate)],
    ["Score", FIGURE, (each) => fixed(each.mean_score)],
    players.some((each) => each.unscored) && ["Unscored", FIGURE, (each) => each.unscored ?? 0],
  ].filter(Boolean);
  return html`<div class="result standings">
    <${Table}
      headings=${columns.map(([heading]) => heading)}
      rows=${players.map((each, place) => columns.map(([, , cell]) => cell(each, place)))}
      columns=${columns.map(([, kind]) => kind)}
    />
  </div>`;
}

function headToHead(job) {
  const names = job.result.players.map((each) => each.player);
  const pairings = job.result.pairings.flatMap((each) => [each, turnedRound(each)]);
  const cell = (player, opponent) => {
    const found = pairings.find((each) => each.player === player && each.opponent === opponent);
    return found && meeting(job, found);
  };
  const row = (player) => [html`<b>${player}</b>`, ...names.map((other) => cell(player, other))];
  const about =
    "The row's share of the points against the column, then its wins, draws and losses, where a " +
    "forfeit is a loss. A cell has a colour if its 95% interval leaves out 50%.";
  return html`<${Card} class="head-to-head" title="Who beat whom" about=${about}>
    <${Table} headings=${["Player", ...names]} rows=${names.map(row)} />
  <//>`;
}

const turnedRound = (pairing) => ({
  ...pairing,
  player: pairing.opponent,
  opponent: pairing.player,
  wins: pairing.losses,
  losses: pairing.wins,
  forfeits: pairing.opponent_forfeits,
  opponent_forfeits: pairing.forfeits,
  points: 1 - pairing.points,
  points_ci: pairing.points_ci.map((end) => 1 - end).reverse(),
});

function meeting(job, pairing) {
  const { wins, draws, losses, forfeits, opponent_forfeits, points, points_ci } = pairing;
  const tone = points_ci[0] > 0.5 ? "win" : points_ci[1] < 0.5 ? "loss" : "draw";
  const title =
    `${pairing.player} against ${pairing.opponent}: ${range(points_ci, wholePercent)}, ` +
    `in ${plural(pairing.distinct_games, "distinct game")}`;
  const href = `${jobLink(job, "games")}?step=${pairing.match}`;
  return html`<a class="meeting ${tone}" href=${href} title=${title}>
    <b>${wholePercent(points)}</b>
    <small>${[wins + opponent_forfeits, draws, losses + forfeits].join("–")}</small>
  </a>`;
}

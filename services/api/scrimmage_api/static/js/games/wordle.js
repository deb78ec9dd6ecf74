// Wordle as coloured tiles.

import { html } from "../lib/view.js";

const MARKS = { G: ["right", "right place"], Y: ["near", "wrong place"], X: ["absent", "absent"] };

export const isWordle = (episode) => /^wordle(-v0|#|$)/i.test(episode.game);

const marksIn = (reply) =>
  reply
    .match(/^[GYX]( [GYX])+$/gm)
    ?.at(-1)
    .split(" ");

/** A row for each move. One that the game didn't mark is shown as it was written. */
export function WordleBoard({ episode }) {
  const rows = episode.turns.map((turn, index) => {
    const reply = episode.turns[index + 1]?.observation ?? episode.final_observation;
    const said = turn.move.split(/<\/think>/i).at(-1);
    const word = turn.played?.slice(1, -1);
    // TextArena's Wordle sends no marks for the guess that wins.
    const wins = episode.outcome === "win" && turn === episode.turns.at(-1);
    const marks = marksIn(reply) ?? (wins && Array.from(word ?? "", () => "G"));
    if (turn.invalid || !marks || word?.length !== marks.length) {
      return html`<div class=${turn.invalid ? "refused" : "unmarked"} title=${reply}>
        ${word ?? (said.trim() || "(nothing)")}
      </div>`;
    }
    const spoken = marks.map((mark, i) => `${word[i]} ${MARKS[mark][1]}`).join(", ");
    const tiles = marks.map((mark, i) => html`<span class="tile ${MARKS[mark][0]}">${word[i]}</span>`);
    return html`<div class="guess" role="img" aria-label="${word}: ${spoken}">${tiles}</div>`;
  });
  return html`<div class="board">${rows}</div>`;
}

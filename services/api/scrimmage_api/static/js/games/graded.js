// A dataset's episode: the prompt, the reply with its grade beside it, and the reference.

import { fixed, sentence } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Message, TurnNotes, replyText } from "./episode.js";

const PROMPT_CHARACTERS = 120;
const REPLY_CHARACTERS = 300;
export const VERDICTS = { win: "Pass", loss: "Fail" };

/** The last observation gives the grade in words, and then the row's answer if it has one. */
const referenceOf = ({ final_observation }) => final_observation.match(/\nReference: (.*)/s)?.[1];

export function GradedChat({ episode }) {
  const [turn] = episode.turns;
  const part = (title, words) => words && html`<${Message} speaker=${title} words=${words} />`;
  return html`<ol class="graded">
    ${turn?.messages?.map(({ role, content }) => part(sentence(role), content))}
    ${part("Prompt", turn?.observation)}
    <li>
      <small>${episode.player ?? "Reply"}</small>
      <${GradedReply} episode=${episode}>${replyText(episode, turn)}<//>
      <${TurnNotes} invalid=${turn?.invalid} cut_off=${turn?.cut_off} />
    </li>
    ${part("Reference", referenceOf(episode))}
  </ol>`;
}

/** The same, short enough for a card. A prompt's end is what differs from row to row. */
export function GradedPreview({ episode }) {
  const { observation = "", move = "" } = episode.turns[0] ?? {};
  const start = (words) => words.slice(0, REPLY_CHARACTERS);
  const end = (words) =>
    words.length > PROMPT_CHARACTERS ? `…${words.slice(-PROMPT_CHARACTERS).trimStart()}` : words;
  const reference = referenceOf(episode);
  return html`<div class="graded short">
    <span class="muted">${end(observation)}</span>
    <${GradedReply} episode=${episode}>
      <span>${start(move) || html`<i class="muted">nothing</i>`}</span>
    <//>
    ${reference && html`<small class="reference">Reference: ${start(reference)}</small>`}
  </div>`;
}

/** A part that scored 0 is shown too, since it says why the reply failed. */
function GradedReply({ episode: { outcome, score, turns }, children }) {
  const parts = Object.entries(turns[0]?.signals ?? {});
  return html`<div class="reply">
    <p>${children}</p>
    <div class="grade">
      <div class="facts">
        <span class="badge ${outcome}">${VERDICTS[outcome] ?? sentence(outcome)}</span>
        <b title="Grade">${fixed(score)}</b>
      </div>
      ${parts.map(([name, value]) => html`<small>${name} ${fixed(value)}</small>`)}
    </div>
  </div>`;
}

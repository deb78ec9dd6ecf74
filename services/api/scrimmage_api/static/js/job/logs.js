// The trainer's log, followed as it grows.

import { jobPath, request } from "../lib/api.js";
import { useData } from "../lib/data.js";
import { html, useRef } from "../lib/view.js";
import { isOver } from "../parts/job-facts.js";
import { Labelled, Select } from "../parts/layout.js";
import { Empty, Pending } from "../parts/states.js";
import { isAtEnd, useFollowedEnd } from "./scrolling.js";

const MOST_CHARACTERS = 1024 * 1024;

export function LogsTab({ job, query, setQuery }) {
  const [box, followed] = [useRef(), useRef()];
  // A new attempt takes over, unless the reader has scrolled back in this one.
  if (isAtEnd(box.current)) followed.current = job.attempt;
  const attempts = Array.from({ length: job.attempt }, (_, i) => i + 1);
  const attempt = attempts.find((each) => `${each}` === query.attempt) ?? followed.current;
  const loaded = useData((signal, log) => readOn(job, attempt, log, signal), [attempt], {
    live: (log) => !isOver(job) || log.mayHaveMore,
    watch: [isOver(job)],
  });
  const log = loaded.data;
  useFollowedEnd(box, [log?.offset]);

  const chooser = html`<div>
    <${Labelled} label="Attempt">
      <${Select}
        choices=${attempts.map((each) => [each, `${each} of ${job.attempt}`])}
        value=${attempt}
        onChoose=${(chosen) => setQuery({ attempt: chosen })}
      />
    <//>
  </div>`;
  const note = html`<p class="muted">
    This is the log's end. For all of it: scrimmage logs ${job.id}
  </p>`;
  // Each piece keeps its element, so that a selection outlasts the next one.
  const pieces = log?.pieces.map(({ end, text }) => html`<span key=${end}>${text}</span>`);
  let content = html`<${Pending} of=${loaded} />`;
  if (pieces?.length)
    content = html`<pre class="log" tabindex="0" role="region" aria-label="Log" ref=${box}>${pieces}</pre>`;
  else if (log) content = html`<div class="card">${noLog(job)}</div>`;
  return [job.attempt > 1 && chooser, log?.offset > MOST_CHARACTERS && note, content];
}

const noLog = (job) =>
  isOver(job)
    ? html`<${Empty} title="No log" advice="The job ended before its trainer wrote one." />`
    : html`<${Empty} title="No log yet" advice="It begins when the job's trainer starts." />`;

async function readOn(job, attempt, log = { pieces: [], decoder: new TextDecoder() }, signal) {
  if (!attempt) return log;
  const params = { attempt, offset: log.offset };
  const response = await request(jobPath(job.id, "/logs"), { params, signal });
  const content = await response.arrayBuffer();
  const offset = Number(response.headers.get("Scrimmage-Next-Offset"));
  const text = log.decoder.decode(content, { stream: true });
  const pieces = text ? [...log.pieces, { end: offset, text }] : log.pieces;
  let length = pieces.reduce((sum, piece) => sum + piece.text.length, 0);
  while (length > MOST_CHARACTERS && pieces.length > 1) length -= pieces.shift().text.length;
  return { ...log, pieces, offset, mayHaveMore: content.byteLength > 0 };
}

// The trainer's log, followed as it grows.

import { jobPath, request } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { labelled, select } from "../parts/layout.js";
import { empty, toast } from "../parts/states.js";

const MOST_CHARACTERS = 1024 * 1024;

export function logsTab(first, { signal }) {
  const log = h("pre.log", { tabindex: 0, role: "region", "aria-label": "Log" });
  const nothing = h(".card", empty("No log yet", "It begins when the job's trainer starts."));
  const [chooser, note] = [h("div"), h("p.muted")];
  let chosen, reading;

  async function update(job) {
    const attempt = chosen ?? job.attempt;
    const attempts = Array.from({ length: job.attempt }, (_, i) => [
      i + 1,
      `${i + 1} of ${job.attempt}`,
    ]);
    const onchange = ({ target }) => {
      chosen = Number(target.value);
      update(job).catch((error) => toast(error.message));
    };
    show(
      chooser,
      job.attempt > 1 &&
        labelled("Attempt", select({ onchange, "data-key": "attempt" }, attempts, attempt)),
    );
    if (reading?.attempt !== attempt) {
      reading = { attempt, decoder: new TextDecoder() };
      log.textContent = note.textContent = "";
    }
    if (attempt) await readOn(reading);
    [log.hidden, nothing.hidden] = [!log.firstChild, Boolean(log.firstChild)];
  }

  async function readOn(mine) {
    const { attempt, offset } = mine;
    const response = await request(jobPath(first.id, "/logs"), {
      params: { attempt, offset },
      signal,
    });
    const content = await response.arrayBuffer();
    if (mine !== reading || mine.offset !== offset) return;
    mine.offset = Number(response.headers.get("Scrimmage-Next-Offset"));
    if (!content.byteLength) return;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    log.append(mine.decoder.decode(content, { stream: true }));
    while (log.textContent.length > MOST_CHARACTERS && log.childNodes.length > 1)
      log.firstChild.remove();
    if (mine.offset > MOST_CHARACTERS)
      note.textContent = `This is the log's end. For all of it: scrimmage logs ${first.id}`;
    if (atEnd) setTimeout(() => (log.scrollTop = log.scrollHeight));
  }

  return { element: h(".stack", chooser, note, log, nothing), update };
}

// Submit a job: from a preset or another job, in a form or as text.

import { jsonProblem } from "../form/field.js";
import { showProblems } from "../form/problems.js";
import { continuation, withEmptied } from "../form/resume.js";
import { sections } from "../form/sections.js";
import { taskOf } from "../form/task.js";
import { loadUploads } from "../form/uploads.js";
import { Refusal, ask, jobPath } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { isMapping, valueAt } from "../lib/paths.js";
import { DATASET, jobLink, jobName } from "../parts/job-facts.js";
import { card, pageHead } from "../parts/layout.js";
import { notice } from "../parts/states.js";

const fitsTheForm = ({ game, dataset, training }) =>
  !Array.isArray(game) &&
  !game?.mixture &&
  (!dataset || (game?.id ?? game ?? DATASET) === DATASET) &&
  training?.lora !== null;

export async function newJobPage({ query, signal }) {
  const source = query.resume ?? query.from;
  const paths = [
    "v1/games",
    "v1/models",
    "openapi.json",
    "static/presets.json",
    source && jobPath(source),
  ];
  const [uploads, games, models, api, presets, earlier] = await Promise.all([
    loadUploads(signal),
    ...paths.map((path) => path && ask(path, { signal })),
  ]);
  const offer = {
    games: games.data.filter((each) => each.available),
    models: models.data,
    schemas: api.components.schemas,
    uploads,
  };
  const [body, summary] = [h(".stack"), h("div", { role: "alert", tabindex: -1 })];
  const text = h("textarea.code", {
    rows: 22,
    spellcheck: "false",
    "aria-label": "The job, as YAML or JSON",
  });
  const mode = h("button", { type: "button", onclick: switchMode });
  const submit = h("button.primary", "Start the job");
  // With the same key, a retry after a lost answer gives the same job rather than a second one.
  const attempt = { body: null, key: null };
  let job, task, isText;

  function start(from, asText = isText) {
    job = structuredClone(from);
    if (job.dataset) job.game ??= DATASET;
    if (typeof job.game === "string") job.game = { id: job.game };
    if (typeof job.opponent === "string") job.opponent = { name: job.opponent };
    for (const [name, key] of Object.entries({ loss: "type", advantage: "scale" })) {
      const short = job.training?.[name];
      if (typeof short === "string") job.training[name] = { [key]: short };
    }
    isText = asText || !fitsTheForm(job);
    text.value = JSON.stringify(job, null, 2);
    mode.textContent = isText ? "Edit in the form" : "Edit as text";
    summary.replaceChildren();
    body.replaceChildren();
    draw(taskOf(job));
  }

  function draw(chosen = task) {
    task = chosen;
    if (isText) return show(body, card("The job", "YAML or JSON, as in a job file.", text));
    const folds = () => [...body.querySelectorAll("details")];
    const title = (fold) => fold.firstChild.textContent;
    const opened = folds().flatMap((fold) => (fold.open ? title(fold) : []));
    show(body, sections(job, task, offer, draw));
    folds().forEach((fold) => (fold.open = opened.includes(title(fold))));
  }

  function switchMode() {
    if (!isText) return start(job, true);
    try {
      const edited = JSON.parse(text.value);
      if (!isMapping(edited) || !fitsTheForm(edited)) throw new TypeError();
      start(edited, false);
    } catch {
      show(
        summary,
        notice(
          "info",
          "This job stays as text",
          "The form takes JSON, with one game and a LoRA adapter.",
        ),
      );
      summary.focus();
    }
  }

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      location.hash = jobLink(await send(isText ? text.value : JSON.stringify(await inFull())));
    } catch (error) {
      showProblems(form, summary, error);
    }
    submit.disabled = false;
  }

  async function inFull() {
    await Promise.all(uploads.sending.values());
    const problems = unfinished(job, task);
    if (problems.length) throw new Refusal(0, "", problems);
    if (!job.resume_from) return job;
    // If there is no such job, the service says so beside the field.
    const resumed = await ask(jobPath(job.resume_from)).catch((error) => {
      if (error.status !== 404) throw error;
    });
    return resumed?.spec ? withEmptied(job, resumed.spec) : job;
  }

  function send(sent) {
    if (sent !== attempt.body)
      Object.assign(attempt, {
        body: sent,
        key: crypto.getRandomValues(new Uint32Array(4)).join("-"),
      });
    const headers = {
      "Content-Type": `application/${isText ? "yaml" : "json"}`,
      "Idempotency-Key": attempt.key,
    };
    return ask("v1/jobs", { method: "POST", headers, body: sent });
  }

  const choices = presets.map((preset, index) => {
    const onchange = () =>
      start({ name: job.name, model: job.model, labels: job.labels, ...preset.job });
    const radio = h("input.unseen", {
      type: "radio",
      name: "preset",
      checked: !earlier && !query.game && !index,
      onchange,
    });
    return h("label.preset", radio, h("b", preset.title), h("small", preset.about));
  });
  const form = h(
    "form.stack.narrow",
    { onsubmit, novalidate: true },
    pageHead(...heading(earlier, query.resume), mode),
    !query.resume && h(".presets", { role: "radiogroup", "aria-label": "Presets" }, choices),
    body,
    summary,
    h(".actions", submit, h("a.button.quiet", { href: "#/" }, "Discard")),
  );
  const fresh = query.game ? { game: query.game } : presets[0].job;
  start(query.resume ? continuation(earlier) : (earlier?.spec ?? fresh));
  return form;
}

/** What the service couldn't word well, as it never sees the form. */
function unfinished(job, task) {
  const file = { dataset: "dataset.file", file: "game.file" }[task];
  const missing = file && !valueAt(job, file);
  return [
    ...(missing ? [{ field: file, message: "Upload a file, or choose one." }] : []),
    ...Object.entries({ grader: "json", "game.options": "json", curriculum: "list" })
      .filter(([field]) => typeof valueAt(job, field) === "string")
      .map(([field, type]) => ({ field, message: jsonProblem(valueAt(job, field), type) })),
  ];
}

function heading(earlier, resumes) {
  if (!earlier) return ["New job", "Start from a preset, and change what you like."];
  if (!resumes) return ["New job", `With the settings of ${earlier.id}.`];
  return [
    `Continue ${jobName(earlier)}`,
    `It stopped at step ${count(earlier.step)}. A new job goes on from its last checkpoint, ` +
      "with its optimiser. Steps is the new total.",
  ];
}

// Submit a job: from a preset or another job, in a form or as text.

import { Form, draftOf, historyOf, signature, useDraft } from "../form/draft.js";
import { idOf, labelOf } from "../form/field.js";
import { DraftNews, Refused, Unanswered } from "../form/notices.js";
import { place, uncorrected } from "../form/problems.js";
import { asShown, continuation } from "../form/resume.js";
import { fieldsOf } from "../form/schema.js";
import { Section, sectionsOf } from "../form/sections.js";
import { straysSection } from "../form/strays.js";
import { asYaml, useSubmission } from "../form/submission.js";
import { withoutWorkedOut } from "../form/trl-terms.js";
import { useUploads } from "../form/uploads.js";
import { ask, jobPath, queryString } from "../lib/api.js";
import { useData, useLifetime } from "../lib/data.js";
import { count } from "../lib/format.js";
import { useOwner } from "../lib/key.js";
import { html, useErrorBoundary, useLayoutEffect, useMemo, useRef } from "../lib/view.js";
import { nameAndId } from "../parts/job-facts.js";
import { Card, PageHead } from "../parts/layout.js";
import { Empty, NoSuchJob, Pending } from "../parts/states.js";

const asJson = (job) => JSON.stringify(job, null, 2);

export function NewJobPage({ query: { from, resume, game } }) {
  const slot = queryString({ from, resume, game });
  const loading = useData((signal) => loadOffer(resume ?? from, signal), [slot]);
  const [owner, [fault, retry]] = [useOwner(), useErrorBoundary((error) => reportError(error))];
  // A kept draft, perhaps of another release, would otherwise fail again at every visit.
  if (fault) {
    const startOver = () => {
      historyOf(owner, slot).set(null);
      retry();
    };
    return html`<${Empty} title="Your draft can't be shown" advice=${fault.message}>
      <button type="button" onClick=${startOver}>Start over</button>
    <//>`;
  }
  if (loading.error?.status === 404) return html`<${NoSuchJob} />`;
  if (!loading.data) return html`<${Pending} of=${loading} />`;
  return html`<${NewJob} key=${slot} slot=${slot} offer=${loading.data} ...${{ resume, game }} />`;
}

async function loadOffer(source, signal) {
  const paths = ["v1/service", "v1/files", "v1/games", "v1/models", "openapi.json"];
  const [service, files, games, models, api, presets, earlier] = await Promise.all(
    [...paths, "static/presets.json", source && jobPath(source)].map(
      (path) => path && ask(path, { signal }),
    ),
  );
  const { schemas } = api.components;
  return {
    allowsCode: service.allow_code,
    limits: service.upload_limits,
    files: files.data,
    games: games.data.filter((each) => each.available),
    models: models.data,
    known: fieldsOf(schemas.JobSpecInput, schemas),
    presets,
    earlier,
  };
}

function firstDraft({ earlier, presets: [preset] }, resume, game) {
  if (earlier) return draftOf(resume ? continuation(earlier) : withoutWorkedOut(earlier.spec));
  return game ? draftOf({ game }) : draftOf(preset.job, { preset: preset.title });
}

function NewJob({ slot, offer, resume, game }) {
  const fresh = useMemo(() => firstDraft(offer, resume, game), []);
  const [drafts, uploads] = [useDraft(slot, fresh), useUploads(offer)];
  const fieldsFor = (it) => sectionsOf(it, offer).flatMap((section) => section.fields);
  const submission = useSubmission(drafts, uploads, fieldsFor);
  const [form, summary, signal] = [useRef(), useRef(), useLifetime()];
  const { draft, change } = drafts;
  const { verdict, unanswered, isSending } = submission;
  const isText = draft.text !== null;
  const { sections, fields, byField, unplaced } = laidOut(draft, offer, verdict);

  useLayoutEffect(() => {
    const marked = [...form.current.querySelectorAll("[aria-invalid]")];
    for (const input of marked) input.closest("details")?.setAttribute("open", "");
    if (verdict?.isNews && !drafts.isVerdictOld) (marked[0] ?? summary.current).focus();
  }, [verdict]);

  function replace(next, news) {
    submission.forget();
    drafts.replace(next, news);
  }

  function applyPreset({ title, job }) {
    const { name, model, labels } = draft.job;
    const next = draftOf(
      { ...JSON.parse(asJson({ name, model, labels })), ...job },
      { preset: title },
    );
    if (isText) next.text = asJson(next.job);
    replace(next, `The preset "${title}" replaced your settings.`);
  }

  /** Text comes back as it was written, comments and all, unless the form has changed the job. */
  async function toText() {
    const sent = await asShown(draft.job, signal).catch(() => null);
    change((it) => {
      const isAsWritten = it.written?.job === signature(it);
      const isAsAsked = sent && signature(it) === signature(draft);
      it.text = isAsWritten ? it.written.text : asJson(isAsAsked ? sent : it.job);
    });
  }

  async function toForm() {
    const { text, preset } = draft;
    if (text === asJson(draft.job)) return change((it) => (it.text = null));
    try {
      const next = draftOf(await ask("v1/jobs/parse", asYaml(text, signal)), { preset });
      if (drafts.latest().text !== text) return;
      Object.assign(next, { written: { text, job: signature(next) }, isEdited: true });
      drafts.replace(next, "The form has the job that your text gave.");
    } catch (error) {
      submission.refuse(draft, error);
    }
  }

  const title = verdict?.isOfText
    ? "This text can't be read as a job"
    : `${unanswered ? "This version" : "The job"} wasn't queued`;
  const preset = draft.isEdited ? null : draft.preset;
  const discard = () =>
    draft.isEdited ? replace(fresh, "You discarded your draft.") : submission.forget();
  const labels = fields.filter((about) => byField.has(idOf(about))).map(labelOf);
  // The form has no submit button, so Enter in a field starts nothing.
  return html`<form class="stack narrow" ref=${form} onSubmit=${(event) => event.preventDefault()}>
    <${PageHead} ...${heading(offer.earlier, resume)}>
      <button type="button" onClick=${isText ? toForm : toText}>
        ${isText ? "Edit in the form" : "Edit as text"}
      </button>
    <//>
    ${!resume && html`<${Presets} of=${offer.presets} chosen=${preset} onChoose=${applyPreset} />`}
    <${DraftNews} drafts=${drafts} startOver=${() => replace(fresh, "You started over.")} />
    <div class="stack">
      <${Form.Provider} value=${{ draft, change, uploads, problems: byField }}>
        ${isText && html`<${JobText} text=${draft.text} change=${change} />`}
        ${sections.map((section) => html`<${Section} key=${section.title} ...${section} />`)}
      <//>
    </div>
    <div class="stack outcome" role="alert" tabindex="-1" ref=${summary}>
      ${unanswered && html`<${Unanswered} ...${unanswered} />`}
      <${Refused} title=${title} labels=${labels} unplaced=${unplaced} />
    </div>
    <div class="actions">
      <button
        type="button"
        class="primary"
        aria-disabled=${isSending ? "true" : null}
        onClick=${submission.submit}
      >
        ${unanswered?.search?.job ? "Start a second job" : "Start the job"}
      </button>
      <a class="button quiet" href="#/" onClick=${discard}>Discard</a>
      ${isSending && html`<span class="muted">Waiting for the service…</span>`}
    </div>
  </form>`;
}

/** The sections to show, and the problems that still stand in them. */
function laidOut(draft, offer, verdict) {
  const problems = verdict?.problems ?? [];
  if (draft.text !== null) return { sections: [], fields: [], ...place(problems, []) };
  const sections = sectionsOf(draft, offer);
  const shown = sections.flatMap((section) => section.fields);
  // Problems of a text are kept until the form's own job has been checked.
  const checked = verdict?.draft.text === null ? verdict.draft.job : draft.job;
  const standing = uncorrected(problems, checked, draft.job, shown);
  const strays = straysSection(draft.job, shown, offer.known, standing);
  if (strays)
    sections.splice(
      sections.findIndex((section) => section.isFolded),
      0,
      strays,
    );
  const fields = [...shown, ...(strays ? strays.fields : [])];
  return { sections, fields, ...place(standing, fields) };
}

const Presets = ({ of, chosen, onChoose }) =>
  html`<div class="presets" role="radiogroup" aria-label="Presets">
    ${of.map(
      (preset) =>
        html`<label class="preset">
          <input
            class="unseen"
            type="radio"
            name="preset"
            checked=${preset.title === chosen}
            onChange=${() => onChoose(preset)}
          />
          <b>${preset.title}</b><small>${preset.about}</small>
        </label>`,
    )}
  </div>`;

const JobText = ({ text, change }) =>
  html`<${Card} title="The job" about="YAML or JSON, as in a job file.">
    <textarea
      class="code"
      rows="22"
      spellcheck=${false}
      aria-label="The job, as YAML or JSON"
      value=${text}
      onInput=${({ target }) => change((it) => (it.text = target.value))}
    />
  <//>`;

function heading(earlier, resumes) {
  if (!earlier)
    return { title: "New job", about: "Start from a preset, and change what you like." };
  if (!resumes) return { title: "New job", about: `With the settings of ${nameAndId(earlier)}.` };
  return {
    title: `Continue ${nameAndId(earlier)}`,
    about:
      `It stopped at step ${count(earlier.step)}. A new job goes on from its last checkpoint, ` +
      "with its optimiser. Steps is the new total.",
  };
}

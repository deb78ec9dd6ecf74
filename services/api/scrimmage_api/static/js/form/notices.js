// What the form says of its draft, and of the draft's submission.

import { ago } from "../lib/format.js";
import { html } from "../lib/view.js";
import { jobLink, nameAndId } from "../parts/job-facts.js";
import { Notice } from "../parts/states.js";

export function DraftNews({ drafts: { draft, news, isRestored, undo, redo }, startOver }) {
  const isOwn = isRestored && draft.isEdited;
  const action = (words, act) =>
    act && html`<button type="button" onClick=${act}>${words}</button>`;
  return (
    (isOwn || undo || redo) &&
    html`<div class="draft-news">
      <p class="muted" role="status">${(undo && news) || "Your draft is kept in this browser."}</p>
      ${action("Undo", undo)}${action("Redo", redo)}${action("Start over", isOwn && startOver)}
    </div>`
  );
}

/** `labels` are those of the marked fields. */
export function Refused({ title, labels, unplaced }) {
  const marked = `Correct the marked field${labels.length > 1 ? "s" : ""}`;
  const lines = [...unplaced, ...(labels.length ? [`${marked}: ${labels.join(", ")}.`] : [])];
  return lines.length > 0 && html`<${Notice} tone="bad" title=${title}>${lines.join("\n")}<//>`;
}

export function Unanswered({ at, isElsewhere, reason, search, isUnchanged, open }) {
  const when = ago(at) + (isElsewhere ? ", in another tab" : "");
  if (search?.job) {
    const words = [
      `The answer to your submission (${when}) was lost, but the service has a job for it.`,
      isUnchanged ? "Open" : "It may have the settings of another try, and not these. Open",
    ].join(" ");
    const link = html`<a href=${jobLink(search.job)} onClick=${open}>${nameAndId(search.job)}</a>`;
    return html`<${Notice} tone="warn" title="The job was queued">
      ${words} ${link}, or start a second job.
    <//>`;
  }
  const finding = !search
    ? "This page is asking the service about it."
    : search.error
      ? "The service can't be asked about it just now, and this page keeps trying."
      : "The service has no such job so far, but may yet make it. This page keeps asking.";
  const words = [
    `Your submission (${when}) has had no clear answer.`,
    reason,
    finding,
    "You can start the job again, with or without changes: that never makes two.",
  ];
  return html`<${Notice} tone="warn" title="Can't tell whether the job was queued">
    ${words.filter(Boolean).join(" ")}
  <//>`;
}

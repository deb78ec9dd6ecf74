// A field that names an upload: send a file, choose an earlier one, or delete one.

import { Refusal, ask, request } from "../lib/api.js";
import { useLifetime } from "../lib/data.js";
import { ago, byteLimit, bytes } from "../lib/format.js";
import { asText, setAt, valueAt } from "../lib/paths.js";
import { html, useMemo, useRef, useState } from "../lib/view.js";
import { dialog } from "../parts/dialog.js";
import { useForm } from "./draft.js";
import { Field } from "./field.js";

const isCode = (name) => /\.(py|whl|zip)$/i.test(name);

/** What the form's fields share. `sending` has the promise of each upload that is under way. */
export function useUploads({ files: listed, limits }) {
  const [files, setFiles] = useState(listed);
  return { files, setFiles, limits, sending: useMemo(() => new Set(), []), signal: useLifetime() };
}

/** `about.code` asks for code rather than data. */
export function UploadField({ about, problem }) {
  const { draft, change, uploads } = useForm();
  const { path, label, code = false } = about;
  const [picker, shown] = [useRef(), useLifetime()];
  const [isSending, setSending] = useState(false);
  const [failure, setFailure] = useState();
  const id = valueAt(draft.job, path);
  const current = uploads.files.find((each) => each.id === id);
  const limit = code ? uploads.limits.code_bytes : uploads.limits.file_bytes;

  function set(edited, chosen) {
    setFailure(undefined);
    setAt(edited.job, path, chosen);
  }

  async function send(file) {
    try {
      // A browser reports a refusal in mid-upload as a lost connection.
      if (file.size > limit)
        throw new Error(`${file.name} is ${bytes(file.size)}, over the limit of ${byteLimit(limit)}.`);
      const options = { params: { name: file.name }, body: file, signal: uploads.signal };
      const upload = await ask("v1/files", { method: "POST", ...options });
      uploads.setFiles((files) => [upload, ...files.filter((each) => each.id !== upload.id)]);
      // Another task may have been chosen meanwhile, which has no place for it.
      if (!shown.aborted) change((edited) => set(edited, upload.id));
    } catch (error) {
      setFailure(error.message);
      throw new Refusal(error.status, `${file.name} wasn't uploaded. ${error.message}`);
    }
  }

  async function onChange({ target }) {
    const [file] = target.files;
    if (!file) return;
    setSending(true);
    const done = send(file);
    uploads.sending.add(done);
    await Promise.allSettled([done]);
    uploads.sending.delete(done);
    target.value = ""; // so that the same file can be chosen again
    setSending(false);
  }

  async function remove() {
    const choice = html`<p class="muted">Jobs that were started with it keep their own copy.</p>
      <div class="actions">
        <button autofocus>Keep it</button>
        <button class="primary danger" value="delete">Delete the file</button>
      </div>`;
    if (!(await dialog("confirm", `Delete ${current.name}?`, choice))) return;
    try {
      await request(`v1/files/${id}`, { method: "DELETE", signal: uploads.signal });
    } catch (error) {
      if (error.status !== 404) return setFailure(error.message);
    }
    uploads.setFiles((files) => files.filter((each) => each.id !== id));
    change((edited) => set(edited, undefined));
  }

  const action = (verb, words, act) =>
    html`<button
      type="button"
      aria-label="${verb} ${label.toLowerCase()}"
      aria-disabled=${isSending ? "true" : null}
      onClick=${() => isSending || act()}
    >
      ${words}
    </button>`;
  const choices = uploads.files
    .filter((each) => isCode(each.name) === code || each === current)
    .map((each) => [each.id, `${each.name} · ${bytes(each.size)} · ${ago(each.created_at)}`]);
  // It stays chosen, so that the service says whether it still has the file.
  if (id && !current) choices.unshift([id, `${asText(id)} (not among your uploads)`]);
  const description = `${about.description} Up to ${byteLimit(limit)}.`;
  return html`<${Field}
    about=${{ ...about, description, set, choices: [["", "None"], ...choices] }}
    problem=${failure ?? problem}
  >
    <input type="file" hidden ref=${picker} onChange=${onChange} />
    ${current && action("Delete", "Delete", remove)}
    ${action("Upload", isSending ? "Uploading…" : "Upload…", () => picker.current.click())}
  <//>`;
}

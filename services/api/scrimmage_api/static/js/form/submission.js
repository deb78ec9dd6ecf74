// Send a draft, and keep what the service says of it current.
//
// An answer can be lost after the job was queued. So a submission's Idempotency-Key is kept, and
// every later one uses it too, edited or not, until we know what became of it. The service makes at
// most one job for a key.

import { Refusal, ask, request } from "../lib/api.js";
import { useData, useLifetime } from "../lib/data.js";
import { useOwner } from "../lib/key.js";
import { isUnder } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { useEffect, useLayoutEffect, useMemo, useState, useStore } from "../lib/view.js";
import { jobLink } from "../parts/job-facts.js";
import { signature } from "./draft.js";
import { kept, shared } from "./kept.js";
import { unfinished } from "./problems.js";
import { asShown } from "./resume.js";

const PAUSE_MILLISECONDS = 400;
/** Longer than all of the service's deadlines for one submission. */
const LONGEST_SUBMISSION_MILLISECONDS = 3_600_000;

/** Any other failure, such as a proxy's 504 or no answer at all, may have left a job behind. */
const wasRefused = ({ status }) => status >= 400 && status < 500 && status !== 408;
const problemsOf = ({ problems, message }) =>
  problems?.length ? problems : [{ field: "", message }];

export const asYaml = (text, signal) => ({
  method: "POST",
  headers: { "Content-Type": "application/yaml" },
  body: text,
  signal,
});

/** `fieldsOf(draft)` gives the fields that the form shows for it. */
export function useSubmission(drafts, uploads, fieldsOf) {
  const [owner, signal] = [useOwner(), useLifetime()];
  /** `{key, at, sent}`, where `sent` is the signature of the first draft sent with that key. */
  const attempts = useMemo(() => kept(owner, "attempt"), []);
  const attempt = useStore(attempts);
  /** The last key with which any tab sent another draft too, so that its job may be either's. */
  const reused = shared(owner, "reused");
  /** `{draft, problems}` of the last check, with `isNews` where it answers a click. */
  const [checked, setVerdict] = useState(null);
  const isRewritten = checked?.isOfText && checked.draft.text !== drafts.draft.text;
  const verdict = isRewritten ? null : checked;
  const [lost, setLost] = useState(null);
  const [isSending, setSending] = useState(false);
  const isOpen = Boolean(attempt) && !isSending;
  const { data: search } = useData(
    (stopped) => (isOpen ? lookFor(attempts, stopped) : null),
    [attempt?.key, isSending],
    { live: (found) => found && !found.job },
  );
  const queued = isOpen && search?.job;
  const isUnchanged = attempt?.sent === signature(drafts.draft) && reused.get() !== attempt.key;

  function finish(job, keepsDraft) {
    attempts.set(null);
    if (!keepsDraft) drafts.discard();
    go(jobLink(job));
  }

  async function bodyOf({ text, job }) {
    if (text !== null) return asYaml(text, signal);
    const body = JSON.stringify(await asShown(job, signal));
    return { ...asYaml(body, signal), headers: { "Content-Type": "application/json" } };
  }

  /** The form's own problems, and all the others that the service finds. */
  async function check(draft) {
    const own = draft.text === null ? unfinished(draft.job, fieldsOf(draft)) : [];
    const lacks = (path) => own.some(({ field }) => field === path);
    // Without its file, a task would be taken for one of the service's games.
    const job = { ...draft.job };
    if (lacks("dataset.file")) job.dataset ??= {};
    if (lacks("game.file")) job.game = undefined;
    try {
      await request("v1/jobs/check", await bodyOf({ ...draft, job }));
      return own;
    } catch (error) {
      if (error.status !== 422 && !own.length) throw error;
      const isNew = ({ field }) => !own.some((each) => isUnder(each.field, field));
      return [...own, ...(error.problems ?? []).filter(isNew)];
    }
  }

  async function send(draft) {
    const options = await bodyOf(draft);
    // Once the earlier job has been found and named, another is what the user asks for.
    const before = queued ? null : attempts.get();
    const key = before?.key ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (before && before.sent !== signature(draft)) reused.set(key);
    attempts.set({ key, at: Date.now(), sent: before?.sent ?? signature(draft) });
    try {
      options.headers["Idempotency-Key"] = key;
      const job = await ask("v1/jobs", options);
      finish(job, signature(drafts.latest()) !== signature(draft));
    } catch (error) {
      if (!wasRefused(error)) return setLost(error);
      attempts.set(before);
      // That says that the earlier submission was queued, and the search will name its job.
      if (!(error.status === 409 && before)) throw error;
    }
  }

  async function submit() {
    if (isSending) return;
    setSending(true);
    setLost(null);
    setVerdict(null);
    let draft = drafts.latest();
    try {
      await Promise.all(uploads.sending);
      draft = drafts.latest();
      if (draft.text === null && unfinished(draft.job, fieldsOf(draft)).length)
        throw new Refusal(422, "", await check(draft));
      await send(draft);
    } catch (error) {
      setVerdict({ draft, problems: problemsOf(error), isNews: true });
    }
    setSending(false);
  }

  useLayoutEffect(() => {
    if (queued && lost && isUnchanged) finish(queued);
  }, [queued]);
  useChecks(verdict, setVerdict, drafts.draft, check);

  return {
    submit,
    isSending,
    verdict,
    /** For a text that couldn't be read, which stands until the text changes. */
    refuse: (draft, error) =>
      setVerdict({ draft, problems: problemsOf(error), isNews: true, isOfText: true }),
    forget: () => setVerdict(null),
    /** An earlier submission that got no answer, and what has been found out about it. */
    unanswered: isOpen && {
      at: attempt.at,
      reason: lost?.status && lost.message,
      search,
      isUnchanged,
      open: () => finish(queued, !isUnchanged),
    },
  };
}

/** Gives `{job}` if it was queued, `{}` if it isn't so far, and `{error}` if we can't ask. */
async function lookFor(attempts, signal) {
  const { key, at } = attempts.get();
  try {
    const [job] = (await ask("v1/jobs", { params: { idempotency_key: key }, signal })).data;
    if (!job && Date.now() - at > LONGEST_SUBMISSION_MILLISECONDS) attempts.set(null);
    return { job };
  } catch (error) {
    return { error };
  }
}

/** While there are problems, each edit is checked: one at a time, as a check may read every row. */
function useChecks(verdict, setVerdict, draft, check) {
  const [isChecking, setChecking] = useState(false);
  const current = signature(draft);
  const isDue =
    verdict?.problems.length > 0 && signature(verdict.tried ?? verdict.draft) !== current;
  useEffect(() => {
    if (!isDue || isChecking) return undefined;
    const timer = setTimeout(async () => {
      setChecking(true);
      const next = await check(draft).then(
        (problems) => ({ draft, problems }),
        // What the service said before still stands for the fields that weren't changed.
        () => ({ ...verdict, tried: draft, isNews: false }),
      );
      setVerdict((latest) => (latest === verdict ? next : latest));
      setChecking(false);
    }, PAUSE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [verdict, isChecking, current]);
}

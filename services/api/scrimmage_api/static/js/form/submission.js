// Send a draft, and keep what the service says of it current.
//
// An answer can be lost after the job was queued. So a submission's Idempotency-Key is kept, and
// every later one uses it too, edited or not and from any tab, until we know what became of it. The
// service makes at most one job for a key.

import { Refusal, ask, request } from "../lib/api.js";
import { useData, useLifetime } from "../lib/data.js";
import { isUnder } from "../lib/paths.js";
import { go } from "../lib/router.js";
import { useEffect, useLayoutEffect, useState } from "../lib/view.js";
import { jobLink } from "../parts/job-facts.js";
import { useAttempts } from "./attempt.js";
import { signature } from "./draft.js";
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
  const [attempts, signal] = [useAttempts(), useLifetime()];
  const attempt = attempts.get();
  /** `{draft, problems}` of the last check, with `isNews` where it answers a click. */
  const { verdict: checked, setVerdict } = drafts;
  const isRewritten = checked?.isOfText && checked.draft.text !== drafts.draft.text;
  const verdict = isRewritten ? null : checked;
  const [lost, setLost] = useState(null);
  const [isSending, setSending] = useState(false);
  const isOpen = Boolean(attempt) && !isSending;
  const { data: search } = useData(
    (stopped) => (isOpen ? lookFor(attempt, attempts, stopped) : null),
    [attempt?.key, isSending],
    { live: (found) => found && !found.job },
  );
  const queued = isOpen && search?.job;
  const isUnchanged = attempt?.sent === signature(drafts.draft) && !attempts.isReused(attempt.key);

  function finish(job, key, keepsDraft) {
    attempts.settle(key);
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
    if (queued) attempts.settle(attempt.key);
    const before = attempts.get();
    const key = before?.key ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (before && before.sent !== signature(draft)) attempts.reuse(key);
    const sent = before?.sent ?? signature(draft);
    const takeBack = attempts.begin({ key, at: Date.now(), sent });
    try {
      options.headers["Idempotency-Key"] = key;
      const job = await ask("v1/jobs", options);
      finish(job, key, signature(drafts.latest()) !== signature(draft));
    } catch (error) {
      if (!wasRefused(error)) return setLost(error);
      // Another submission with this key was queued, and the search will name its job.
      if (error.status === 409 && (before || attempts.isReused(key))) return;
      takeBack();
      throw error;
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
    if (queued && lost && isUnchanged) finish(queued, attempt.key);
  }, [queued]);
  useChecks(verdict, drafts, check);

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
      isElsewhere: attempts.isElsewhere,
      reason: lost?.status && lost.message,
      search,
      isUnchanged,
      open: () => finish(queued, attempt.key, !isUnchanged),
    },
  };
}

/** Gives `{job}` if it was queued, `{}` if it isn't so far, and `{error}` if we can't ask. */
async function lookFor({ key, at }, attempts, signal) {
  try {
    const [job] = (await ask("v1/jobs", { params: { idempotency_key: key }, signal })).data;
    if (!job && Date.now() - at > LONGEST_SUBMISSION_MILLISECONDS) attempts.settle(key);
    return { job };
  } catch (error) {
    return { error };
  }
}

/**
 * While there are problems, each edit is checked: one at a time, as a check may read every row.
 * So is a draft whose problems are from an earlier visit, since the service may have changed.
 */
function useChecks(verdict, { draft, isVerdictOld, latestVerdict, setVerdict }, check) {
  const [isChecking, setChecking] = useState(false);
  const current = signature(draft);
  const isDue =
    verdict?.problems.length > 0 &&
    !verdict.isOfText &&
    (isVerdictOld || signature(verdict.tried ?? verdict.draft) !== current);
  useEffect(() => {
    if (!isDue || isChecking) return undefined;
    const timer = setTimeout(async () => {
      setChecking(true);
      const next = await check(draft).then(
        (problems) => ({ draft, problems }),
        // What the service said before still stands for the fields that weren't changed.
        () => ({ ...verdict, tried: draft, isNews: false }),
      );
      if (latestVerdict() === verdict) setVerdict(next);
      setChecking(false);
    }, PAUSE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [verdict, isChecking, current]);
}

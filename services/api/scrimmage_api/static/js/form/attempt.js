// The submission whose outcome isn't known yet. All of an owner's tabs see it, and send their jobs
// with its Idempotency-Key until it is settled.

import { useOwner } from "../lib/key.js";
import { useMemo, useStore } from "../lib/view.js";
import { kept, shared } from "./kept.js";

/**
 * An attempt is `{key, at, sent}`, where `sent` is the signature of the first draft sent with that
 * key. The shared one counts in `open` the submissions with its key that haven't been refused.
 * A tab that has sent one keeps a copy, and so learns its outcome even if another settles it.
 */
export function useAttempts() {
  const owner = useOwner();
  const [own, anyTabs] = useMemo(
    () => [kept(owner, "attempt", [sessionStorage]), shared(owner, "attempt")],
    [],
  );
  useStore(own);
  useStore(anyTabs);
  /** The last key with which any tab sent another draft too, so that its job may be either's. */
  const reused = shared(owner, "reused");

  function count(attempt, change) {
    const other = anyTabs.get();
    if (other && other.key !== attempt.key) return;
    const open = (other?.open ?? 0) + change;
    anyTabs.set(open > 0 ? { ...attempt, open } : null);
  }

  return {
    get: () => own.get() ?? anyTabs.get(),
    isElsewhere: !own.get(),
    isReused: (key) => reused.get() === key,
    reuse: reused.set,
    /** Returns a function that takes it back, which leaves other submissions' doubt standing. */
    begin(attempt) {
      const earlier = own.get();
      own.set(attempt);
      count(attempt, 1);
      return () => {
        count(earlier ?? attempt, -1);
        own.set(earlier);
      };
    },
    settle(key) {
      for (const copy of [anyTabs, own]) if (copy.get()?.key === key) copy.set(null);
    },
  };
}

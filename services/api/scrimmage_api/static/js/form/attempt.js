// The submission whose outcome isn't known yet. All of an owner's tabs see it, and send their jobs
// with its Idempotency-Key until it is settled.

import { useOwner } from "../lib/key.js";
import { useMemo, useStore } from "../lib/view.js";
import { kept, shared } from "./kept.js";

/**
 * An attempt is `{key, at, sent}`, where `sent` is the signature of the first draft sent with that
 * key. A tab that has sent one keeps a copy, and so learns its outcome even if another settles it.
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

  return {
    get: () => own.get() ?? anyTabs.get(),
    isElsewhere: !own.get(),
    isReused: (key) => reused.get() === key,
    reuse: reused.set,
    keep(attempt) {
      own.set(attempt);
      const other = anyTabs.get();
      if (!other || other.key === attempt.key) anyTabs.set(attempt);
    },
    settle(key) {
      for (const copy of [anyTabs, own]) if (copy.get()?.key === key) copy.set(null);
    },
  };
}

// A box of growing text follows its end, unless the reader has scrolled away from there.

import { useLayoutEffect } from "../lib/view.js";

const NEAR_PIXELS = 40;

export const isAtEnd = (box) =>
  !box || box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PIXELS;

/** `box` is a ref, and `content` lists the values that change as its text grows. */
export function useFollowedEnd(box, content) {
  const wasAtEnd = isAtEnd(box.current);
  useLayoutEffect(() => {
    if (wasAtEnd) box.current?.scrollTo(0, box.current.scrollHeight);
  }, content);
}

// The same messages, sent to several models, each of which sees only its own replies.

import { streamChat } from "../lib/chat.js";
import { useLayoutEffect, useMemo, useReducer } from "../lib/view.js";

/**
 * An exchange is `{content, replies, isDropped}`, with a reply for each of `models`. A reply is
 * `{thought, words, isBusy, isCutOff, isStopped, problem}`. Other models start with no exchanges.
 */
export function useChats(models) {
  const [version, changed] = useReducer((count) => count + 1, 0);
  const chats = useMemo(() => ({ exchanges: [], replying: null }), models);
  const stop = () => chats.replying?.abort();
  useLayoutEffect(() => stop, [chats]);

  /** Resolves with whether every model answered. If one didn't, none remembers the message. */
  async function send(content, { system, ...settings }) {
    const earlier = chats.exchanges.filter((each) => !each.isDropped);
    const replies = models.map(() => ({ thought: "", words: "", isBusy: true }));
    const exchange = { content, replies };
    const { signal } = (chats.replying = new AbortController());
    chats.exchanges.push(exchange);
    changed();
    const answer = (model, side) => {
      const messages = messagesOf(system, earlier, side, content);
      return stream(replies[side], { model, messages, ...settings }, signal, changed);
    };
    await Promise.all(models.map(answer));
    exchange.isDropped = replies.some((reply) => reply.problem);
    chats.replying = null;
    changed();
    return !exchange.isDropped;
  }

  function clear() {
    stop();
    chats.exchanges = [];
    changed();
  }

  const isReplying = Boolean(chats.replying);
  return { exchanges: chats.exchanges, version, isReplying, send, stop, clear };
}

const messagesOf = (system, earlier, side, content) => [
  ...(system.trim() ? [{ role: "system", content: system }] : []),
  ...earlier.flatMap((exchange) => [
    { role: "user", content: exchange.content },
    { role: "assistant", content: exchange.replies[side].words },
  ]),
  { role: "user", content },
];

async function stream(reply, body, signal, changed) {
  try {
    for await (const { delta, finish_reason } of streamChat(body, signal)) {
      reply.thought += delta.reasoning ?? "";
      reply.words += delta.content ?? "";
      reply.isCutOff ||= finish_reason === "length";
      changed();
    }
  } catch (error) {
    if (signal.aborted) reply.isStopped = true;
    else reply.problem = error.message;
  }
  reply.isBusy = false;
  changed();
}

import { analyzeLogs } from "../../src/commands/analyze.js";
import { TraceBuilder } from "../../src/trace/builder.js";
import { scratch } from "./cli.js";
import { linesOf, loop } from "./logs.js";

export const LARGE = "claude-sonnet-5";
const SMALL = "claude-haiku-4-5";

const effectOf = (name) => (/^(get|search)_/.test(name) ? "read" : /^(issue|send)_/.test(name) ? "write" : null);

/**
 * Builds a trace from conversations. A request is [startMs, endMs, calls, more], and a call is a name or
 * [name, fields]. `by` is [conversation, request, call], each counted within the one before.
 */
export function traceOf(conversations, failure = null) {
  const builder = new TraceBuilder();
  const inOrder = conversations
    .flatMap(({ requests }, conversation) => requests.map((request, place) => ({ conversation, place, request })))
    .sort((a, b) => a.request[0] - b.request[0]);
  const latest = [];
  for (const { conversation, request } of inOrder) {
    const [startMs, endMs, calls = [], { stop, ...more } = {}] = request;
    const parent = latest[conversation] ?? null;
    if (parent?.calls.some((call) => !call.isFinal)) builder.answered(parent, startMs);
    const { role, model = role === "side" ? SMALL : LARGE } = conversations[conversation];
    const made = builder.request({ conversation, parent, startMs, model, ...more });
    for (const [index, call] of calls.entries()) {
      const [name, fields] = [call].flat();
      const describe = () => ({ input: null, expected: null, effect: effectOf(name) });
      Object.assign(builder.call(made, { id: `c${index}`, name, input: {} }, endMs, describe), fields);
    }
    if (endMs !== null) builder.response(made, { endMs, stop: stop ?? (calls.length ? "tool_use" : "end") });
    latest[conversation] = made;
  }
  for (const [number, { role = "main", name, by }] of conversations.entries()) {
    const request = by && inOrder.findIndex(({ conversation, place }) => conversation === by[0] && place === by[1]);
    builder.conversation(number, { role, name, startedBy: by && { request, call: by[2] } });
  }
  return builder.build(failure);
}

export const side = (startMs, endMs, more = {}) => ({ role: "side", requests: [[startMs, endMs, [], more]] });

/** A support app: a guardrail before each of two turns, a title beside the first, and a sub-agent in its batch. */
export function supportApp(atMs = 0, first = 0) {
  const conversations = [
    side(0, 400),
    side(410, 710, { stop: "truncated" }),
    {
      requests: [
        [410, 1410, ["get_order", "get_customer", "get_shipment", "research_policy"]],
        [3000, 3800, ["issue_refund", "send_email"]],
        [4400, 5000],
        [7410, 8000, ["get_order"], { hasUserText: true }],
        [8700, 9500],
      ],
    },
    {
      model: SMALL,
      by: [first + 2, 0, 3],
      requests: [
        [1420, 1920, ["search_kb", "get_policy"]],
        [2320, 2990],
      ],
    },
    side(7000, 7400),
  ];
  return conversations.map(({ requests, ...rest }) => ({
    ...rest,
    requests: requests.map(([startMs, endMs, ...more]) => [atMs + startMs, atMs + endMs, ...more]),
  }));
}

/** The log reader's report on one conversation. A request takes 1,000 ms, and the tools of a round 500 ms. */
export function logReportOf(rounds = [[["get_order", { id: 1 }, "ok"]]]) {
  return analyzeLogs([scratch().write("log", linesOf(loop("Help.", rounds)))]);
}

import { join } from "node:path";
import { quickOrder } from "./scenarios.js";

const MODELS = { anthropic: "claude-sonnet-5", "openai-responses": "gpt-6-sol", "openai-chat": "llama" };
const ALL = Object.keys(MODELS);
const WITH_STATE = ["anthropic", "openai-responses"];
const failing = (name) => ({ tools: { [name]: { fails: "always", error: "The service is down." } } });
const slowReads = { latency: 400 };

export const agentCommand = (api, words = "") =>
  `"${process.execPath}" "${join(import.meta.dirname, "agent.mjs")}" ${api} ${words}`;

/** The agent's words, the one finding that it must get (or none), changes to the scenario, and the APIs where it applies. */
const CASES = [
  ["", null],
  ["stream reversed", null, failing("get_customer")],
  ["held", null, failing("create_invoice"), WITH_STATE],
  ["held stream", null, {}, WITH_STATE],
  ["parallel-disabled", "parallel-disabled"],
  ["misplaced-flag", "parallel-disabled", {}, ["anthropic"]],
  ["ran-serially", "ran-serially"],
  ["write-race", "write-race"],
  ["write-after-failure", "write-race", failing("create_invoice"), ["anthropic"]],
  ["ran-serially stream", null, { max_concurrency: 1 }, ["anthropic"]],
  [
    "stream",
    "over-limit",
    { max_concurrency: 2, tools: { get_stock: slowReads, get_customer: slowReads, get_quote: slowReads } },
  ],
  ["split-history", "split-history"],
  ["split-results", "split-history", {}, ["anthropic"]],
  ["calls-as-text", "calls-as-text"],
  ["altered-call", "altered-call"],
  ["new-ids", "altered-call"],
  ["thinking-lost", "altered-call", {}, WITH_STATE],
  ["missing-result", "missing-result"],
  ["missing-result held", "missing-result", {}, WITH_STATE],
  ["extra-result", "extra-result"],
  ["orphan-result", "extra-result"],
  ["swapped-result", "swapped-result"],
  ["last-for-all", "swapped-result", {}, ["anthropic"]],
  ["first-only", "missing-result", {}, ["anthropic"]],
  ["no-await", "missing-result", { calls: [{ tool: "get_stock" }, { tool: "get_quote" }] }, ["openai-chat"]],
  [
    "own-words",
    null,
    { tools: { get_stock: { fails: "once" }, get_quote: { returns: "Error rate is 2%" } } },
    ["openai-chat"],
  ],
  ["text-before-results", "text-before-results"],
  ["lost-siblings", "lost-siblings", failing("get_customer")],
  ["crash-on-failure", "lost-siblings", failing("get_customer")],
];

export const AGENT_CASES = CASES.flatMap(([words, kind, changes = {}, apis = ALL]) =>
  apis.map((api) => ({
    api,
    words,
    kind,
    command: agentCommand(api, words),
    scenario: quickOrder({ ...changes, model: MODELS[api] }),
  })),
);

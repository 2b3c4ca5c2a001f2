import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ROOT } from "./cli.js";

export const bundled = (name) => parse(readFileSync(join(ROOT, "scenarios", `${name}.yaml`), "utf8"));

export const INSTANT = { first_token: 0, per_call: 0, answer: 0 };

/** Three reads of 3 s, 2 s and 1 s. */
export const lookups = (more = {}) => ({
  name: "lookups",
  prompt: "Can the order ship today?",
  tools: [
    { name: "get_stock", latency: "3s" },
    { name: "get_customer", latency: "2s" },
    { name: "get_quote", latency: 1000 },
  ],
  mock: { first_token: "500ms", per_call: "100ms", answer: "1s" },
  ...more,
});

/** For the real clock: three reads, then two writes. `tools` overrides fields by tool name. */
export function quickOrder({ tools = {}, ...more } = {}) {
  const reads = ["get_stock", "get_customer", "get_quote"];
  const writes = ["create_invoice", "send_email"];
  return {
    name: "quick-order",
    prompt: "Fill the order.",
    tools: [...reads, ...writes].map((name) => ({
      name,
      latency: 5,
      effect: reads.includes(name) ? "read" : "write",
      ...tools[name],
    })),
    calls: [...reads.map((tool) => ({ tool })), ...writes.map((tool) => ({ tool, after: ["get_stock"] }))],
    mock: INSTANT,
    ...more,
  };
}

/** Seeded uniform numbers (Park and Miller's generator), apart from the ones under test. */
export function uniforms(seed) {
  let state = seed;
  const next = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  return Object.assign(next, { normal: () => Math.sqrt(-2 * Math.log(next())) * Math.cos(2 * Math.PI * next()) });
}

export const readLines = (file) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

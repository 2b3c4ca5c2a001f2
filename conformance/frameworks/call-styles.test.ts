// The AI SDK accepts the mock's scripts and async calls, and abreast finds no fault in its sound loop.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { run } from "./abreast.mjs";

/** For each case, the requests that slow-tests needs. The SDK answers Claude's calls at once, and awaits those of GPT. */
const REQUESTS = { "anthropic script": 5, "openai script": 5, "anthropic async": 10, "openai async": 5 };

for (const [args, requests] of Object.entries(REQUESTS)) {
  for (const form of ["plain", "stream"]) {
    test(`${args} ${form}`, async () => {
      const agent = `node "${join(import.meta.dirname, "javascript/call-styles.ts")}" ${args} ${form}`;
      const [row] = (await run({ scenarios: ["slow-tests"], agent, strategies: ["agent"], trials: 2 })).results;
      assert.deepEqual([row?.failures, row?.correct, row?.findings, row?.requests], [[], 1, [], requests]);
    });
  }
}

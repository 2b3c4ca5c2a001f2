// 25 users at once on each real framework, with failures, cancellation, hooks and timeouts.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { serve } from "./abreast.mjs";
import { LOOPS, UNNAMED_LOOPS } from "./javascript/loop.ts";
import { askPythonUsers, PYTHON_LOOPS } from "./python/users.ts";
import { assertSafe, runUsers, SCENARIO, type UserRecord } from "./users.ts";

const SEEDS = [1, 2];
const options = { timeout: 180_000 };

const server = await serve(SCENARIO, { port: 0 });
Object.assign(process.env, server.env);
after(() => server.close());

for (const loop of [...LOOPS, ...UNNAMED_LOOPS])
  test(`${loop}: 25 users`, options, async () => {
    for (const seed of SEEDS) assertSafe(await runUsers(loop, seed), LOOPS.includes(loop));
  });

for (const loop of PYTHON_LOOPS)
  test(`Python, ${loop}: 25 users`, options, async () => {
    const runs = await askPythonUsers<UserRecord[][]>(loop, "faults", ...SEEDS);
    assert.equal(runs.length, SEEDS.length);
    for (const users of runs) assertSafe(users, true);
  });

// Many users at once on the same scheduled tools, against the mock. `npm test` and users.test.ts both run this.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type ScheduleOptions, scheduleTools, timeoutSignal } from "./abreast.mjs";
import { loopNamed, type Setting } from "./javascript/loop.ts";

const USERS = 25;
const TIMEOUT_MS = 400;

/** The model's responses. A call is known by its key, which is its response and its place there, such as "1.2". */
const RESPONSES = [
  ["look", "pay", "mail", "look"],
  ["pay", "pay", "look"],
  ["look", "look", "mail", "pay"],
];
const WRITES = ["pay", "mail"];
const input_schema = { type: "object" as const, properties: { key: { type: "string" } }, required: ["key"] };
const tools = ["look", ...WRITES].map((name) => ({ name, description: name, input_schema }));
const CALLS = RESPONSES.flatMap((names, response) =>
  names.map((tool, place) => ({ tool, response, key: `${response}.${place}` })),
);

/** The mock asks every user for the same calls, and goes on whatever becomes of them. */
export const SCENARIO = {
  prompt: "Go.",
  tools: tools.map((tool) => ({
    ...tool,
    latency: 1,
    effect: WRITES.includes(tool.name) ? ("write" as const) : ("read" as const),
  })),
  calls: CALLS.map(({ tool, response, key }) => ({
    id: `call-${key}`,
    tool,
    input: { key },
    after: response ? [`call-${response - 1}.0`] : [],
    may_fail: true,
  })),
  mock: { first_token: 5, per_call: 3, answer: 5 },
};

/** What one user's tools saw. */
export interface UserRecord {
  /** The keys of the calls that ran, and of the writes among them that failed or timed out. */
  ran: string[];
  failed: string[];
  /** The writes that started while another of this user's was running. */
  overlaps: string[];
  wasCancelled: boolean;
}

/** `isKnown`: whether the scheduler can tell the users apart. If not, it may refuse nothing. */
export function assertSafe(users: UserRecord[], isKnown: boolean): void {
  assert.equal(users.length, USERS);
  let refused = 0;
  for (const [user, { ran, failed, overlaps, wasCancelled }] of users.entries()) {
    assert.deepEqual(overlaps, [], `The writes of user ${user} overlapped.`);
    assert.equal(new Set(ran).size, ran.length, `A call of user ${user} ran twice: ${ran}`);
    if (wasCancelled) continue;
    for (const { key, response } of CALLS.filter(({ key }) => !ran.includes(key))) {
      const hasOwnCause = isKnown && failed.some((write) => write.startsWith(`${response}.`));
      assert.ok(hasOwnCause, `Call ${key} of user ${user} did not run. These did: ${ran}. These failed: ${failed}.`);
      refused++;
    }
  }
  // Otherwise the seed has tested too little.
  assert.ok(users.some(({ failed }) => failed.length) && users.some(({ wasCancelled }) => wasCancelled));
  assert.equal(refused > 0, isKnown);
}

/** Makes one set of scheduled tools for a loop, such as "vercel stream", and returns what holds a conversation. */
export async function agentOf(
  loop: string,
  parts: Pick<Setting, "callTool" | "hook">,
  options?: ScheduleOptions,
): Promise<(signal?: AbortSignal) => Promise<unknown>> {
  const [name = "", mode] = loop.split(" ");
  return (await loopNamed(name))({
    ...parts,
    model: name.startsWith("openai") || loop === "vercel stream" ? "gpt-5.4" : "claude-sonnet-5",
    prompt: SCENARIO.prompt,
    tools,
    writeTools: WRITES,
    mode,
    fix: (own, more) => scheduleTools(own, { writes: WRITES, ...options, ...more }),
  });
}

/** The seed decides each call's time and fate, each hook's delay, and who is cancelled when. */
export async function runUsers(loop: string, seed: number): Promise<UserRecord[]> {
  const draw = (...labels: unknown[]): number =>
    createHash("sha256")
      .update([seed, ...labels].join())
      .digest()
      .readUInt32BE() /
    2 ** 32;
  const users = Array.from({ length: USERS }, (_, id) => ({
    id,
    hooks: 0,
    writing: 0,
    stop: new AbortController(),
    record: { ran: [], failed: [], overlaps: [], wasCancelled: false } as UserRecord,
  }));
  // Only the test knows users by this. The scheduler has just what the framework passes it.
  const current = new AsyncLocalStorage<(typeof users)[number]>();
  const userNow = (): (typeof users)[number] => current.getStore() ?? assert.fail("The user's context was lost.");

  async function work(name: string, key: string): Promise<string> {
    const user = userNow();
    const { id, record } = user;
    const isWrite = WRITES.includes(name);
    record.ran.push(key);
    if (isWrite && user.writing++) record.overlaps.push(key);
    if (isWrite) timeoutSignal()?.addEventListener("abort", () => record.failed.push(key));
    const fate = draw(id, key, "fate");
    if (fate > 0.97) {
      record.wasCancelled = true;
      user.stop.abort();
    }
    // A slow call goes on after its timeout, and some failures come at once.
    if (fate > 0.05) await sleep(fate > 0.5 && fate < 0.52 ? TIMEOUT_MS + 100 : 15 * draw(id, key, "time"));
    if (isWrite) user.writing--;
    if (fate >= 0.12) return "Done.";
    if (isWrite) record.failed.push(key);
    throw new Error("The card was declined.");
  }

  const started: Promise<unknown>[] = [];
  const converse = await agentOf(
    loop,
    {
      callTool(name, input) {
        const result = work(name, (input as { key: string }).key);
        started.push(result);
        return result;
      },
      async hook() {
        const user = userNow();
        if (user.id % 2) await sleep(8 * draw(user.id, user.hooks++, "hook"));
      },
    },
    { timeoutMs: TIMEOUT_MS },
  );
  await Promise.all(
    users.map(async (user) => {
      try {
        await current.run(user, converse, user.stop.signal);
      } catch (error) {
        if (!user.record.wasCancelled) throw error;
      }
    }),
  );
  await Promise.allSettled(started);
  return users.map(({ record }) => record);
}

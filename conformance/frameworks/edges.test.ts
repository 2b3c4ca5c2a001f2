// What `check` cannot show of scheduleTools, on each real framework: shared tools, sub-agents and timeouts.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { generateText, isStepCount, jsonSchema, simulateReadableStream, streamText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import type { AnyJson } from "../../src/base/json.ts";
import { type ScheduleOptions, scheduleTools, serve, timeoutSignal } from "./abreast.mjs";
import { LOOPS, loopNamed, type Setting } from "./javascript/loop.ts";

const NAMES = ["look", "first", "second"];
const tools = NAMES.map((name) => ({ name, description: name, input_schema: { type: "object" as const } }));

const mock = { first_token: 5, per_call: 20, answer: 5 };
const server = await serve({ prompt: "Go.", mock, tools: tools.map((tool) => ({ ...tool, latency: 1 })) }, { port: 0 });
Object.assign(process.env, server.env);
after(() => server.close());

type Run = (name: string, converse: () => Promise<unknown>) => Promise<unknown>;

/** The model asks for a read and two writes together. Returns the starts and ends of the tools, in order. */
async function observe(
  loop: string,
  run: Run,
  { conversations = 1, ...options }: ScheduleOptions & { conversations?: number } = {},
): Promise<string> {
  const [name = "", mode] = loop.split(" ");
  const model = name.startsWith("openai") || loop === "vercel stream" ? "gpt-5.4" : "claude-sonnet-5";
  const log: string[] = [];
  const running: Promise<unknown>[] = [];
  const writeTools = NAMES.slice(1);
  const setting: Setting = {
    model,
    prompt: "Go.",
    tools,
    writeTools,
    mode,
    fix: (own, more) => scheduleTools(own, { writes: writeTools, ...options, ...more }),
    async callTool(tool) {
      log.push(`+${tool}`);
      running.push(run(tool, converse).finally(() => log.push(`-${tool}`)));
      await running.at(-1);
      return "Done.";
    },
  };
  const converse = (await loopNamed(name))(setting);
  await Promise.all(Array.from({ length: conversations }, () => converse()));
  await Promise.allSettled(running);
  return log.join(" ");
}

for (const loop of LOOPS) {
  const options = { timeout: 30_000 };
  test(`${loop}: two conversations do not wait for each other`, options, async () => {
    const log = await observe(loop, () => sleep(500), { conversations: 2 });
    assert.match(log, /\+first (-look )?\+first /);
    assert.equal(log.split(" ").length, 12);
  });

  test(`${loop}: a write can run a sub-agent with the same tools`, options, async () => {
    let depth = 0;
    const log = await observe(loop, (name, converse) => (name === "first" && depth++ === 0 ? converse() : sleep(100)));
    assert.equal(log, "+look -look +first +look -look +first -first +second -second -first +second -second");
  });

  test(`${loop}: a failed write stops its batch, and not the next one`, options, async () => {
    let failures = 0;
    const log = await observe(loop, async (name) => {
      if (name === "first" && failures++ === 0) throw new Error("It broke.");
      await sleep(100);
    });
    assert.match(log, /^\+look -look \+first -first( \+first -first)?( \+second -second)?$/);
    assert.doesNotMatch(log, /^\+look -look \+first -first \+second/);
  });

  test(`${loop}: nothing overlaps a write that timed out and goes on`, options, async () => {
    let tries = 0;
    const log = await observe(loop, (name) => sleep(name === "first" && tries++ === 0 ? 1200 : 50), { timeoutMs: 300 });
    assert.match(log, /^\+look -look \+first -first( \+first -first \+second -second)?$/);
  });

  test(`${loop}: a read that times out is aborted`, options, async () => {
    let wasAborted = false;
    await observe(
      loop,
      async (name) => {
        await sleep(name === "look" ? 400 : 0);
        if (name === "look") wasAborted ||= timeoutSignal()?.aborted === true;
      },
      { timeoutMs: 200 },
    );
    assert.ok(wasAborted);
  });
}

for (const stream of [false, true])
  test(`vercel${stream ? " stream" : ""}: a write waits for an async one of an earlier step`, async () => {
    // It reads its base URL when it is first imported, so that must follow the start of the mock.
    const { anthropic } = await import("@ai-sdk/anthropic");
    const log: string[] = [];
    const write = (name: string, ms: number) =>
      tool({
        inputSchema: jsonSchema({ type: "object" }),
        providerOptions: { anthropic: { async: name === "first" } },
        execute: async () => {
          log.push(`+${name}`);
          await sleep(ms);
          return log.push(`-${name}`);
        },
      });
    const usage = { inputTokens: {}, outputTokens: {} };
    // The model calls one tool in each step, and then has nothing more to say.
    const script = ["first", "second"];
    const reply = (): AnyJson => {
      const toolName = script.shift();
      log.push("model");
      const content = toolName ? [{ type: "tool-call", toolCallId: toolName, toolName, input: "{}" }] : [];
      return { content, finishReason: { unified: toolName ? "tool-calls" : "stop" }, usage, warnings: [] };
    };
    const doStream = async (): Promise<AnyJson> => {
      const { content, ...finish } = reply();
      return { stream: simulateReadableStream({ chunks: [...content, { type: "finish", ...finish }] }) };
    };
    const own = { first: write("first", 500), second: write("second", 10), wait: anthropic.tools.wait_20261101() };
    const settings = {
      model: new MockLanguageModelV4({ doGenerate: async () => reply(), doStream }),
      tools: scheduleTools(own, { writes: ["first", "second"] }),
      prompt: "Go.",
      stopWhen: isStepCount(6),
    };
    await (stream ? streamText(settings).consumeStream() : generateText(settings));
    assert.ok(log.indexOf("model", 1) < log.indexOf("-first"), `The first write did not outlast its step: ${log}`);
    assert.deepEqual(
      log.filter((event) => event !== "model"),
      ["+first", "-first", "+second", "-second"],
    );
  });

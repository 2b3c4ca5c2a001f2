import fc from "fast-check";
import { expect, it } from "vitest";
import { priceList } from "../../../src/api/prices.js";
import { VirtualClock } from "../../../src/base/clock.js";
import { documentOf } from "../../../src/base/document.js";
import { run } from "../../../src/index.js";
import { runLoop } from "../../../src/measure/loop/loop.js";
import { cachedMock, connectToMock, directMock, sdkModel } from "../../../src/measure/loop/mock.js";
import { checkScenario } from "../../../src/scenario/check.js";

const MODELS = {
  anthropic: ["claude-sonnet-4-6", "claude-sonnet-5", "claude-opus-5-5"],
  "openai-responses": ["gpt-4.1", "gpt-5.5"],
  "openai-chat": ["gpt-4.1", "llama"],
  gemini: ["gemini-2.5-flash", "gemini-3-pro-preview"],
  "gemini-interactions": ["gemini-3-pro-preview"],
  bedrock: ["us.amazon.nova-pro-v1:0", "us.anthropic.claude-sonnet-4-6"],
  "bedrock-invoke": ["us.anthropic.claude-sonnet-4-6"],
  "bedrock-mantle": ["anthropic.claude-sonnet-5"],
  vertex: ["claude-sonnet-4-5@20250929"],
};
const prices = priceList();
const rarely = (value, usual?) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight: 4 }, { arbitrary: value, weight: 1 });
const text = fc.string({ unit: fc.constantFrom("a", "b ", "é", "天", '"', "\n"), maxLength: 12 });

const scenarios = fc
  .record({
    calls: fc.array(
      fc.record({
        tool: fc.constantFrom("read", "look", "save"),
        note: text,
        returns: rarely(fc.oneof(text, fc.constantFrom("Error: none", { rows: [1] }, "long ".repeat(3000)))),
        fails: rarely(fc.constantFrom("once", "always")),
        may_fail: rarely(fc.constant(true)),
        needs: fc.array(fc.nat(), { maxLength: 1 }),
      }),
      { minLength: 1, maxLength: 5 },
    ),
    system: rarely(fc.constant("Be brief. ".repeat(2000))),
    cache: fc.constantFrom(undefined, true, "1h"),
    results: rarely(fc.constant("split")),
    tool_choice: rarely(fc.constantFrom("any", { gather: "any", answer: "none" }, { tool: "read" })),
    max_tokens: rarely(fc.integer({ min: 10, max: 150 })),
  })
  .map(({ calls, ...settings }) => ({
    ...settings,
    prompt: "Go.",
    tools: ["read", "look", "save"].map((name) => ({ name, latency: 5, effect: name === "save" ? "write" : "read" })),
    calls: calls.map(({ note, needs, ...call }, index) => ({
      ...call,
      ...(settings.tool_choice?.tool && settings.tool_choice),
      id: `c${index}`,
      input: { index, note },
      after: index ? needs.map((need) => `c${need % index}`) : [],
    })),
  }));

const setupOf = (data, api) => ({ scenario: checkScenario(documentOf(data, "test"), "test"), variant: "", api });

it.each(Object.entries(MODELS))("gives the SDK's replies without resending the history, on %s", async (api, models) => {
  let compared = 0;
  const alone = fc.boolean();
  const strategies = fc.constantFrom("serial", "parallel");
  const property = fc.asyncProperty(
    scenarios,
    fc.constantFrom(...models),
    strategies,
    alone,
    async (data, name, strategy, isAlone) => {
      const setup = setupOf({ ...data, model: name }, api);
      const clock = new VirtualClock();
      const send = await connectToMock(setup, clock, { seed: 0, isInstant: true, isAlone });
      const [sdk, direct] = [sdkModel(setup, { send, prices, clock }), directMock(setup, prices)(isAlone)];
      const model = async (turn) => {
        const reply = await sdk(turn);
        // Each SDK words a rejection in its own way.
        const isRejected = reply.stop === "rejected";
        expect(direct(turn)).toEqual(isRejected ? { ...reply, detail: expect.stringMatching(/^400 /) } : reply);
        if (!isRejected) compared++;
        return reply;
      };
      await runLoop({ scenario: setup.scenario, strategy, model, clock, seed: 1, trial: 0 });
    },
  );
  await fc.assert(property, { seed: 19, numRuns: 15 });
  expect(compared).toBeGreaterThan(15);
});

it("shows a late rejection in a large scenario, and arguments that are given as text", async () => {
  const chain = Array.from({ length: 20 }, (_, id) => ({ id: `c${id}`, tool: "read", input: { id } })).map(
    (call, id) => ({ ...call, after: id ? [`c${id - 1}`] : [] }),
  );
  const lastRequestOf = async (api, settings, ...more) => {
    const calls = [...chain, ...more.map((call) => ({ tool: "read", after: ["c19"], ...call }))];
    const setup = setupOf({ prompt: "Go.", tools: [{ name: "read", latency: 5 }], calls, ...settings }, api);
    const clock = new VirtualClock();
    const model = cachedMock(setup, prices)(clock, { seed: 1, trial: 0 });
    const { requests } = await runLoop({ ...setup, strategy: "parallel", model, clock, seed: 1, trial: 0 });
    return requests.slice(20);
  };
  const pair = ["a", "b"].map((id) => ({ id, input: { id } }));
  const split = await lastRequestOf("gemini", { model: "gemini-2.5-flash", results: "split" }, ...pair);
  expect(split.map(({ stop }) => stop)).toEqual(["tool_use", "rejected"]);
  expect(split[1].detail).toMatch(/function response parts/);
  const [raw] = await lastRequestOf("anthropic", {}, { id: "raw", raw_input: '{"id": "as text"}', may_fail: true });
  expect(raw.calls[0].input).toEqual({ id: "as text" });
});

it("misbehaves on the virtual clock too, if the scenario says so", async () => {
  const rowWith = async (mock) => {
    const scenario = { prompt: "Go.", tools: [{ name: "read", latency: 5 }], calls: [{ tool: "read" }], mock };
    return (await run({ scenarios: [{ ...scenario, model: "gpt-5-mini" }], strategies: ["parallel"], trials: 1 }))
      .results[0];
  };
  expect(await rowWith({ cut_off: 1 })).toMatchObject({ failed: 1 });
  expect(await rowWith({ unknown_tool: "zap" })).toMatchObject({ calls: 2, failedCalls: 1 });
  expect(await rowWith({ habit: "no-usage" })).toMatchObject({ inputTokens: null });
});

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { WIRES } from "../../../src/api/index.js";
import { ResponseReader } from "../../../src/api/response.js";
import { Stalls } from "../../../src/budget/stalls.js";
import { isLocalModel } from "../../../src/measure/loop/live-model.js";
import { abreast, byStrategy, scratch } from "../../support/cli.js";
import { bundled } from "../../support/scenarios.js";
import { frame, KEY, live, MERIDIAN_CALLS, meridianModel, resultsIn, stub } from "../../support/stub.js";

/** The habits of llama.cpp's server, replayed from a stub. conformance/local-model/ meets the real one. */

const LOCAL = ["--model", "smollm2", "--api", "anthropic"];
const ONCE = ["--trials", 1, "--json"];
const PARALLEL = [...ONCE, "--strategy", "parallel"];

/** Its Responses stream: items have no index or id, all are done at the end, and the status is always "completed". */
function responsesEvents(calls, outputTokens, fields = {}) {
  const items = calls.map(([name, text], index) => ({
    type: "function_call",
    status: "completed",
    call_id: `fc_${index}`,
    name,
    arguments: text,
  }));
  const text = { type: "message", role: "assistant", content: [{ type: "output_text", text: "It is" }] };
  const usage = { input_tokens: 300, output_tokens: outputTokens };
  return [
    ...items.flatMap((item) => [
      { type: "response.output_item.added", item: { ...item, status: "in_progress", arguments: "" } },
      { type: "response.function_call_arguments.delta", item_id: item.call_id, delta: item.arguments },
    ]),
    ...items.map((item) => ({ type: "response.output_item.done", item })),
    {
      type: "response.completed",
      response: { object: "response", status: "completed", output: items.length ? items : [text], usage, ...fields },
    },
  ];
}

describe("a local model", () => {
  it.each([
    ["http://127.0.0.1:8080/v1", "smollm2", true],
    ["http://localhost:11434/v1", "smollm2", true],
    ["http://[::1]/v1", "smollm2", true],
    ["http://127.0.0.1:4000/v1", "claude-sonnet-5", false],
    ["https://localhost.example/v1", "smollm2", false],
    ["https://api.example/127.0.0.1", "smollm2", false],
  ])("is told from a hosted one: %s, %s", (baseUrl, model, isLocal) => {
    expect(isLocalModel({ baseUrl }, { api: "openai-chat", scenario: { model } })).toBe(isLocal);
  });

  const runWith = async (variables, server, ...args) => {
    const unset = Object.keys(process.env).filter((name) => /^(ANTHROPIC|OPENAI)_/.test(name));
    for (const name of unset) vi.stubEnv(name, undefined);
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    return abreast("run", "--live", "--base-url", server.url, "--out", scratch().path("a.jsonl"), ...args);
  };

  it("needs no key", async () => {
    const { json } = await runWith({}, await stub(), ...LOCAL, ...PARALLEL);
    expect(json.results[0]).toMatchObject({ trials: 1, correct: 1 });
  });

  it("gets the user's credentials, if there are any", async () => {
    const server = await stub();
    await runWith({ ANTHROPIC_AUTH_TOKEN: KEY }, server, ...LOCAL, ...PARALLEL);
    const { authorization, "x-api-key": key } = server.requests[0].headers;
    expect([authorization, key]).toEqual([`Bearer ${KEY}`, undefined]);
  });

  it("has one request at a time, so that trials do not slow each other", async () => {
    const open = { now: 0, most: 0 };
    const server = await stub(async (body) => {
      open.most = Math.max(open.most, ++open.now);
      await sleep(20);
      open.now--;
      return meridianModel(body);
    });
    await live(server, "run", ...LOCAL, "--trials", 4, "--strategy", "parallel");
    expect([server.requests.length, open.most]).toEqual([8, 1]);
  });

  it.each([
    [false, 20],
    [true, 300],
  ])("may be silent for long after a quick response (local: %s, %i s)", (isLocal, seconds) => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"] });
    onTestFinished(() => void vi.useRealTimers());
    const [stalls, onStalled] = [new Stalls(() => {}), vi.fn()];
    stalls.watch("m").stop(true);
    stalls.watch("m", 0, onStalled, isLocal);
    vi.advanceTimersByTime(seconds * 1000 - 1);
    expect(onStalled).not.toHaveBeenCalled();
    vi.advanceTimersByTime(1);
    expect(onStalled).toHaveBeenCalledOnce();
  });

  it("costs nothing at a price of zero, although its server reports cached input", async () => {
    const server = await stub((body) => ({ ...meridianModel(body), usage: { cache_read_input_tokens: 300 } }));
    const prices = scratch().write("prices.json", { smollm2: { input: 0, output: 0 } });
    const { json } = await live(server, "run", ...LOCAL, ...PARALLEL, "--prices", prices);
    expect(json.results[0]).toMatchObject({ cachedTokens: 600, costUsd: 0 });
  });

  it("that answers for a hosted model is said to be costed as that model", async () => {
    const server = await stub(() => ({ text: responsesEvents([], 9, { model: "smollm2" }).map(frame).join("") }));
    const { json } = await live(server, "run", "--model", "gpt-6-sol", ...PARALLEL);
    expect(json.notes.join()).toContain("No price is known for smollm2, so cost is at the prices of the model that");
  });
});

describe("a Responses server that calls every response completed", () => {
  const CUT_CALL = [["get_site_weather", '{"site": "Riv']];

  it.each([
    ["a call", CUT_CALL, 20, {}, ["truncated"]],
    ["an answer", [], 20, {}, ["truncated"]],
    ["an answer under the limit", [], 19, {}, []],
    ["an answer that the server says is whole", [], 20, { incomplete_details: null }, []],
  ])("is judged by the output limit: %s", async (_, calls, tokens, fields, failures) => {
    const server = await stub(() => ({ text: responsesEvents(calls, tokens, fields).map(frame).join("") }));
    const file = scratch().write("s.json", { ...bundled("meridian"), max_tokens: 20 });
    const { json } = await live(server, "run", file, "--model", "smollm2", "--api", "openai-responses", ...PARALLEL);
    expect([server.requests.length, json.results[0].failures.map(({ kind }) => kind)]).toEqual([1, failures]);
  });

  it("is judged in the same way in an agent's traffic", async () => {
    const server = await stub(() => ({ text: responsesEvents([], 20).map(frame).join("") }));
    const body = { model: "smollm2", input: "Go.", stream: true, max_output_tokens: 20 };
    const script = scratch().write(
      "agent.mjs",
      `const options = { method: "POST", body: ${JSON.stringify(JSON.stringify(body))} };
       await (await fetch(process.env.OPENAI_BASE_URL + "/responses", options)).text();`,
    );
    const { json } = await live(server, "run", "--agent", `"${process.execPath}" "${script}"`, ...ONCE);
    expect(json.results[0].failures).toMatchObject([{ kind: "truncated" }]);
  });

  it("has its calls told apart before the last event", () => {
    const onCall = vi.fn();
    const reader = new ResponseReader(WIRES["openai-responses"].reader, true, { onCall });
    const calls = MERIDIAN_CALLS.map(({ name, input }) => [name, JSON.stringify(input)]);
    for (const event of responsesEvents(calls, 60).slice(0, -1)) reader.push(event);
    expect(onCall.mock.calls.flat()).toMatchObject(MERIDIAN_CALLS);
    expect(reader.finish().reply.parts).toMatchObject(MERIDIAN_CALLS);
  });
});

describe("a serial arm that is no fair reference", () => {
  const ignoresSwitch = (body) => meridianModel({ messages: body.messages });
  const answersEarly = (body) => (resultsIn(body).length ? {} : meridianModel(body));

  it.each([
    [ignoresSwitch, "the server did not keep serial to one call at a time"],
    [answersEarly, "most of serial's trials failed or were not correct"],
  ])("gives no speed-up or saving: %#", async (model, why) => {
    const { json } = await live(await stub(model), "run", ...LOCAL, ...ONCE);
    expect(byStrategy(json).parallel).toMatchObject({ correct: 1, speedup: null });
    expect(json.savings).toEqual([]);
    expect(json.notes).toContain(`meridian has no speed-up on smollm2, because ${why}.`);
  });

  it("does not fail a gate's speedup rule", async () => {
    const file = scratch().write("s.json", { ...bundled("meridian"), gate: { speedup: ">= 5" } });
    const { json } = await live(await stub(ignoresSwitch), "gate", file, ...LOCAL, "--json");
    expect(json.gate[0].checks.find(({ rule }) => rule === "speedup")).toMatchObject({
      verdict: "inconclusive",
      estimate: null,
    });
  });
});

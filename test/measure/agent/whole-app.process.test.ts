import { exec } from "node:child_process";
import { promisify } from "node:util";
import fc from "fast-check";
import OpenAI from "openai";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { serve } from "../../../src/index.js";
import { FreshValues } from "../../../src/mock/fresh-values.js";
import { createMock } from "../../../src/msw.js";
import { resolveName } from "../../../src/scenario/tool-names.js";
import { fetchFrom } from "../../support/api.js";
import { appCommand, QUESTION } from "../../support/app-model.js";
import { abreast, scratch, start } from "../../support/cli.js";
import { INSTANT, quickOrder } from "../../support/scenarios.js";

/** The mock plays an app from scenarios that were written by hand. */

const tool = (name, effect) => ({ name, effect, latency: 1 });
const APP = {
  prompt: "Unused.",
  tools: [tool("research_policy"), tool("search_kb"), tool("issue_refund", "write")],
  calls: [{ tool: "research_policy", input: { question: QUESTION } }, { tool: "search_kb" }],
  mock: INSTANT,
};
const runApp = (scenario, words) =>
  abreast(
    "run",
    scratch().write("s.json", scenario),
    "--agent",
    appCommand(words),
    "--trials",
    1,
    "--strategy",
    "agent",
    "--json",
  );

describe("an app", () => {
  it("gets JSON for its guardrail, and its side requests are in no count", async () => {
    const { json } = await runApp({ ...APP, max_requests: 2 });
    // Three side requests, two of the sub-agent, and two and one for the user's turns.
    expect(json.results).toMatchObject([{ correct: 1, requests: 8, rounds: 1, findings: [] }]);
  });

  it("is not correct if its tool refuses a made-up input", async () => {
    const scenario = scratch().write("s.json", { ...APP, calls: [{ tool: "issue_refund" }] });
    const { code, stdout } = await abreast("gate", scenario, "--agent", appCommand(), "--allow-writes");
    expect([code, stdout.replace(/\s+/g, " ")]).toEqual([
      1,
      expect.stringContaining("its own tool issue_refund failed on the input"),
    ]);
  });

  it("that offers other tools is sent to record", async () => {
    const { code, stderr } = await runApp(quickOrder());
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/It offered read_note, research_policy, issue_refund and frobnicate.*abreast record/s),
    ]);
  });

  it("is shown conversation by conversation by serve, with a summary at the end", async () => {
    const { write, path } = scratch();
    const { child, result, done } = start(["serve", write("s.json", APP), "--out", path("run.jsonl")]);
    const [, url] = await vi.waitUntil(() => /ANTHROPIC_BASE_URL=(\S+)[\s\S]*Ctrl-C/.exec(result.stdout), 60_000);
    await promisify(exec)(appCommand(), { env: { ANTHROPIC_BASE_URL: url } });
    child.kill("SIGINT");
    const { code, stdout } = await done;
    expect([code, stdout.match(/^Conversation \d.*(?=, [\d.]+ m?s$)/gm)]).toEqual([
      0,
      [
        "Conversation 0 (side): 1 request",
        "Conversation 1 (side): 1 request",
        "Conversation 3 (started by research_policy in 2): 2 requests, 1 call in 1 round",
        "Conversation 2: 2 requests, 1 call in 1 round",
        "Conversation 4 (side): 1 request",
        "Conversation 2 (turn 2): 1 request",
      ],
    ]);
    expect(stdout).toContain("leave out 3 side conversations");
    expect((await abreast("report", path("run.jsonl"), "--json")).json.results).toMatchObject([
      { trials: 1, correct: 1, requests: 5 },
    ]);
  });
});

/** Talks Chat Completions to a served scenario, and runs its tools. */
async function client(scenario, names = scenario.tools.map(({ name }) => name)) {
  const findings = [];
  const { env, close } = await serve(scenario, { onFinding: ({ kind }) => findings.push(kind) });
  onTestFinished(close);
  const post = (url, body) => fetch(url, { method: "POST", body: JSON.stringify(body) });
  const tools = names.map((name) => ({ type: "function", function: { name } }));
  const ask = async (messages, more = { tools }) =>
    (await (await post(`${env.OPENAI_BASE_URL}/chat/completions`, { model: "m", messages, ...more })).json()).choices[0]
      .message;
  const round = async (messages) => {
    const message = await ask(messages);
    const results = [];
    for (const {
      id,
      function: { name, arguments: input },
    } of message.tool_calls ?? [])
      results.push({
        role: "tool",
        tool_call_id: id,
        content: await (await post(`${env.ABREAST_TOOLS_URL}/${name}`, JSON.parse(input))).text(),
      });
    return [message, ...results];
  };
  return { ask, round, findings };
}

const user = (content) => ({ role: "user", content });
const namesIn = ([message]) => message.tool_calls?.map((call) => call.function.name).join();
const CHAIN = {
  prompt: "Go on.",
  tools: ["a", "b", "c"].map((name) => tool(name)),
  calls: ["a", "b", "c"].map((name, index) => ({ tool: name, input: { n: "one" }, round: index + 1 })),
  answer: { Done: true },
  mock: INSTANT,
};

describe("a history", () => {
  const twoRounds = async () => {
    const chat = await client(CHAIN);
    const first = await chat.round([user("Go on.")]);
    return { ...chat, first, second: await chat.round([user("Go on."), ...first]) };
  };
  const change = (messages, from, to) => JSON.parse(JSON.stringify(messages).replace(from, to));

  it.each([
    ["cut at a round", ({ second }) => [user("Go on. So far: a."), ...second]],
    [
      "with a result cleared",
      ({ first, second }) => [
        user("Go on."),
        ...change(first, "Result of a.", "[This old result was cleared]"),
        ...second,
      ],
    ],
    ["retold as text", ({ second }) => [user(`Go on. So far: ${second[1].content}`)]],
    [
      "summed up by the model",
      async ({ ask, first, second }) => [
        user((await ask([user("Go on."), ...first, ...second, user("Sum up.")], {})).content),
      ],
    ],
    [
      "summed up from its text",
      async ({ ask, second }) => [user((await ask([user(`Sum up: Go on. ${second[1].content}`)], {})).content)],
    ],
  ])("that is %s is followed to the end", async (_, compact) => {
    const chat = await twoRounds();
    const messages = await compact(chat);
    const third = await chat.round(messages);
    expect([namesIn(third), (await chat.ask([...messages, ...third])).content, chat.findings]).toEqual([
      "c",
      '{"Done":true}',
      [],
    ]);
  });

  it.each([
    [
      "merged",
      (first, second) => [
        { ...first[0], tool_calls: [...first[0].tool_calls, ...second[0].tool_calls] },
        first[1],
        second[1],
      ],
    ],
    ["reordered", (first, second) => [...second, ...first]],
    ["given another input", (first, second) => [...change(first, "one", "two"), ...second]],
    ["given another result", (first, second) => [...change(first, "Result of a.", "Something else."), ...second]],
  ])("whose rounds were %s is a fault", async (_, rewrite) => {
    const { round, first, second, findings } = await twoRounds();
    expect([namesIn(await round([user("Go on."), ...rewrite(first, second)])), findings]).toEqual([
      "c",
      ["rewritten-history"],
    ]);
  });

  it("of another user with a longer prompt starts from the beginning", async () => {
    const { round } = await twoRounds();
    expect(namesIn(await round([user("Go on. Please.")]))).toBe("a");
  });
});

describe("listed conversations", () => {
  const scenario = {
    tools: [tool("a"), tool("b")],
    conversations: [
      {
        name: "one",
        system: "Be kind.",
        turns: [
          { prompt: "Red fox", calls: [{ tool: "a" }], answer: "A" },
          { calls: [{ tool: "b" }], answer: "B" },
        ],
      },
      { like: "one", prompt: "Blue whale", calls: [{ tool: "b" }] },
    ],
    mock: INSTANT,
  };

  it("are told apart by their prompts, and played turn by turn", async () => {
    const { round } = await client(scenario);
    expect(namesIn(await round([user("A blue whale")]))).toBe("b");
    const messages = [user("Red fox")];
    const said = [];
    for (const text of [null, null, "More", null]) {
      if (text) messages.push(user(text));
      const added = await round(messages);
      said.push(namesIn(added) ?? added[0].content);
      messages.push(...added);
    }
    expect(said).toEqual(["a", "A", "b", "B"]);
  });

  it.each([
    [{ like: "two" }, 'conversations[0].like is "two", which is not declared'],
    [{ prompt: "x", turns: [{}] }, 'conversations[0].prompt cannot be used beside "turns"'],
    [{ turns: [{}, { calls: [{ tool: "c" }] }] }, 'conversations[0].turns[1].calls[0].tool is "c"'],
    [
      {
        calls: [
          { tool: "a", round: 2 },
          { tool: "b", round: 1, after: "a" },
        ],
      },
      "makes a cycle",
    ],
  ])("are checked: %j", async (conversation, message) => {
    const file = scratch().write("s.json", { ...scenario, conversations: [conversation] });
    expect(await abreast("run", file)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });
});

describe("a client's name for a tool", () => {
  it.each([
    ["mcp__s__get_stock", "get_stock"],
    ["mcp_my_shop_get_stock", "get_stock"],
    ["shop.get_stock", "get_stock"],
    ["mcp__s__stock", "stock"],
    ["delete_stock", "delete_stock"],
  ])("%s means %s", (name, meant) => expect(resolveName(new Set(["get_stock", "stock"]), name)).toBe(meant));

  it("is used in the mock's calls", async () => {
    const { round } = await client(CHAIN, ["mcp__s__a"]);
    const added = await round([user("Go on.")]);
    expect([namesIn(added), added[1].content]).toEqual(["mcp__s__a", "Result of a."]);
  });
});

it("replaces the ids, dates and paths that have changed, and nothing else", () => {
  const values = fc.record({
    id: fc.uuid(),
    folder: fc.stringMatching(/^[a-z]{6}$/),
    day: fc.integer({ min: 10, max: 28 }),
    ticket: fc.integer({ min: 1000, max: 9999 }),
  });
  const prompt = ({ id, folder, day, ticket }) =>
    `At 2027-01-${day}T08:00:00Z, case ${id} (no. ${ticket}) is in /tmp/${folder}/a.txt.`;
  const input = ({ id, folder, day, ticket }) => ({
    ids: [id],
    other: `cat /tmp/${folder}/b.txt`,
    on: `2027-01-${day}`,
    ticket,
    limit: 10,
  });
  const property = fc.property(values, values, (before, after) => {
    const fresh = new FreshValues();
    fresh.learn(prompt(before), `Please look. ${prompt(after)}`);
    expect(fresh.applyTo(input(before))).toEqual(input(after));
  });
  fc.assert(property, { seed: 13, numRuns: 300 });
});

it("answers the other requests that apps make, as the SDK expects", async () => {
  const { env, close } = await serve(CHAIN);
  onTestFinished(close);
  const sdk = new OpenAI({ baseURL: env.OPENAI_BASE_URL, apiKey: "mock" });
  const { data } = await sdk.embeddings.create({ model: "text-embedding-3-small", input: ["a", "b", "a"] });
  const [a, b, again] = data.map(({ embedding }) => embedding);
  expect([a.length, Math.hypot(...a).toFixed(4), again, b]).toEqual([
    1536,
    "1.0000",
    a,
    expect.not.objectContaining(a),
  ]);
  expect((await sdk.moderations.create({ input: ["x", "y"] })).results.map(({ flagged }) => flagged)).toEqual([
    false,
    false,
  ]);
  expect((await sdk.models.list()).data.map(({ id }) => id)).toEqual(["claude-sonnet-5-6"]);
});

it.each([
  ["read", []],
  ["write", ["executed-twice"]],
])("a %s that the loop tries again while it still runs gives %j", async (effect, kinds) => {
  const waiting = [];
  const run = () => new Promise((resolve) => waiting.push(resolve) === 2 && waiting.map((each) => each("Done.")));
  const mock = await createMock(
    { prompt: "Go.", tools: [{ name: "a", effect, run }], mock: INSTANT },
    { allowWrites: true },
  );
  const sdk = new OpenAI({ baseURL: "http://mock.invalid/v1", apiKey: "mock", fetch: fetchFrom(mock.handlers) });
  const ask = (messages) =>
    sdk.chat.completions.create({ model: "m", messages, tools: [{ type: "function", function: { name: "a" } }] });
  const { message } = (await ask([user("Go.")])).choices[0];
  const [content] = await Promise.all([mock.callTool("a", {}), mock.callTool("a", {})]);
  await ask([user("Go."), message, { role: "tool", tool_call_id: message.tool_calls[0].id, content }]);
  expect(
    mock
      .findings()
      .map(({ kind }) => kind)
      .filter((kind) => kind !== "dead-time"),
  ).toEqual(kinds);
});

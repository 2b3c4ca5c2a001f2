import { exec } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import Anthropic from "@anthropic-ai/sdk";
import fc from "fast-check";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { parse, stringify } from "yaml";
import { commented } from "../../src/draft/draft.js";
import { record, serve } from "../../src/index.js";
import { appCommand, appModel, freePort, QUESTION } from "../support/app-model.js";
import { abreast, kindsOf, scratch, start } from "../support/cli.js";
import { apiError, KEY, stub, withKeys } from "../support/stub.js";

const ONE_TRIAL = ["--pass-rate", "100%", "--drop-to", "0%"];
const PASSWORD = "hunter2-hunter2";
const read = (file) => readFileSync(file, "utf8");

async function recorded({ words = "", flags = [], before, options = {} } = {}) {
  withKeys();
  vi.stubEnv("APP_PASSWORD", PASSWORD);
  const [model, { path }] = [await appModel(before), scratch()];
  const file = path("app.yaml");
  const again = (...more) =>
    abreast("record", "--agent", appCommand(words), "--base-url", model.url, "--out", file, ...more, options);
  const gate = (gateWords = "", ...more) => {
    vi.stubEnv("ANTHROPIC_BASE_URL", model.url);
    return abreast(
      "gate",
      file,
      "--agent",
      appCommand(gateWords),
      "--allow-writes",
      "--allow-unchecked",
      ...ONE_TRIAL,
      ...more,
    );
  };
  return { result: await again(...flags), model, file, path, again, gate };
}

const outlineOf = (file) =>
  parse(read(file)).conversations.map((each) => [
    each.name,
    (each.turns ?? [each]).map(({ calls = [] }) => calls.map(({ tool }) => tool).join()),
  ]);

const WHOLE_APP = [
  ["side", [""]],
  ["side 2", [""]],
  ["main", ["read_note,research_policy,issue_refund", "frobnicate"]],
  ["research_policy", ["search_kb"]],
  ["side 3", [""]],
];

describe("record", () => {
  it("counts all the traffic, and writes every conversation", async () => {
    const { result, file, model } = await recorded({ flags: ["--json"] });
    // Three side requests, five of the main conversation and two of the sub-agent, at $2 and $10 a million tokens.
    expect([result.code, model.requests.length, result.json.spentUsd]).toEqual([0, 10, 10 * (0.002 + 0.001)]);
    expect(result.json.totals).toEqual({
      responses: 10,
      toolResponses: 4,
      toolCalls: 5,
      inputTokens: 10_000,
      outputTokens: 1000,
      errors: 0,
    });
    const { wallMs, modelMs, toolMs, neitherMs } = result.json.recording;
    expect(modelMs + toolMs + neitherMs).toBeCloseTo(wallMs, 1);
    expect(outlineOf(file)).toEqual(WHOLE_APP);
    expect(parse(read(file)).conversations.slice(0, 4)).toMatchObject([
      { answer: { abusive: false } },
      {},
      {},
      { prompt: QUESTION },
    ]);
  });

  it("takes a tool for a write unless it has reason not to", async () => {
    const { file, result } = await recorded();
    expect(parse(read(file)).tools.map(({ name, effect, unsure }) => [name, effect, unsure])).toEqual([
      ["read_note", "read", undefined],
      ["research_policy", "read", undefined],
      ["issue_refund", "write", undefined],
      ["frobnicate", "write", true],
      ["search_kb", "read", undefined],
    ]);
    expect(result.stdout).toMatch(/Next: abreast gate \S+app.yaml --allow-writes\n$/);
  });

  it("keeps credentials out of the scenario, and all text out of the other outputs", async () => {
    const { path } = scratch();
    const reports = ["r.json", "r.html", "r.md", "r.csv", "r.xml", "r.trace.json"].map(path);
    const { file, result } = await recorded({ flags: reports.flatMap((report) => ["--out", report]) });
    expect(read(file)).toContain("It holds prompts, answers and tool inputs");
    expect(read(file)).not.toMatch(new RegExp(`${KEY}|${PASSWORD}|k-[\\da-f]{4}-`));
    expect(result.stdout + reports.map(read).join()).not.toMatch(/note\.txt|lost order|support agent/i);
  });

  it("keeps what it has when the app crashes", async () => {
    const { result, file } = await recorded({ words: "crash" });
    expect([result.code, result.stdout, result.stderr]).toEqual([
      3,
      expect.stringContaining("ended with status 1"),
      expect.stringContaining("refund service"),
    ]);
    expect(outlineOf(file)[2]).toEqual(["main", ["read_note,research_policy,issue_refund"]]);
    expect(read(file)).toContain("ended early");
  });

  it("keeps what it has when the budget is spent", async () => {
    const { result, file, model } = await recorded({ flags: ["--max-cost", 0.0125] });
    expect([result.code, model.requests.length, result.stdout]).toEqual([
      3,
      4,
      expect.stringContaining("(--max-cost) ran out"),
    ]);
    expect(outlineOf(file).length).toBe(4);
  });

  it("keeps what it has on Ctrl-C, with a request in flight", async () => {
    const interrupt = new AbortController();
    const before = (number) => (number === 5 ? new Promise(() => interrupt.abort()) : undefined);
    const { result, file } = await recorded({ before, options: { signal: interrupt.signal } });
    expect([result.code, result.stdout]).toEqual([3, expect.stringContaining("interrupted")]);
    expect(outlineOf(file).slice(2)).toEqual([["main", ["read_note,research_policy"]], WHOLE_APP[3]]);
  });

  it("leaves a good scenario as it was when a later recording does not finish", async () => {
    const { file, again } = await recorded();
    const before = read(file);
    const { code, json } = await again("--max-cost", 0.0125, "--json");
    expect([code, read(file), json.stopped]).toEqual([3, before, expect.stringContaining("was left as it was")]);
    expect(outlineOf(`${file}.unfinished`).length).toBe(4);
  });

  it("says that a call which worked in the earlier recording now fails", async () => {
    const { file, model } = await recorded();
    const again = ["record", "--agent", appCommand("broken-tool"), "--base-url", model.url, "--out", file, "--json"];
    const notes = async () => (await abreast(...again)).json.notes.join();
    expect(await notes()).toContain("read_note (1 of 1 call, and it worked in the earlier recording)");
    expect(await notes()).toContain("read_note (1 of 1 call)");
  });

  it("says which calls failed, and excuses none", async () => {
    const { result, file, gate } = await recorded({ words: "broken-tool", flags: ["--json"] });
    expect(result.json.notes.join()).toContain("failed while recording: read_note (1 of 1 call)");
    expect(read(file)).not.toContain("may_fail");
    const { code, stdout, stderr } = await gate("broken-tool");
    expect([code === 0, stdout + stderr]).toEqual([false, expect.stringContaining("read_note")]);
  });

  it("writes no scenario if the API rejects the key", async () => {
    const { result, file } = await recorded({ before: () => apiError(401, `Bad key ${KEY}`) });
    expect([result.code, existsSync(file), result.stderr]).toEqual([
      3,
      false,
      expect.stringContaining("401 Bad key [redacted]"),
    ]);
  });

  it("keeps the user's edits when it records again", async () => {
    const { file, again } = await recorded();
    const edited = parse(read(file));
    edited.tools[3] = { ...edited.tools[3], effect: "read", unsure: undefined };
    writeFileSync(file, stringify({ ...edited, gate: { wall: "<= 9s" } }));
    expect((await again()).code).toBe(0);
    expect([parse(read(file)).gate, parse(read(file)).tools[3].effect]).toEqual([{ wall: "<= 9s" }, "read"]);
  });

  it.each([
    [[], "either --agent"],
    [["--agent", "true", "--port", "0"], "either --agent"],
    [["--agent", "true", "--out", "run.jsonl"], "run file"],
    [["--agent", "true", "--out", "scenarios/order.yaml"], "is not a valid recorded scenario"],
    [["--agent", "true", "--ready", "http://127.0.0.1:1"], "--trigger"],
  ])("refuses %j before anything runs", async (flags, message) => {
    expect(await abreast("record", "--base-url", "http://127.0.0.1:1", ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });

  it("records whatever comes to a port, until Ctrl-C", async () => {
    const [model, { folder, path }] = [await appModel(), scratch()];
    const { child, result, done } = start(["record", "--port", 0, "--base-url", model.url, "--out", "app.yaml"], {
      cwd: folder,
    });
    const [, url] = await vi.waitUntil(() => /ANTHROPIC_BASE_URL=(\S+)[\s\S]*Ctrl-C/.exec(result.stdout), 60_000);
    await promisify(exec)(appCommand(), { env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY } });
    child.kill("SIGINT");
    expect([(await done).code, outlineOf(path("app.yaml"))]).toEqual([0, WHOLE_APP]);
  });

  it("refuses to pass requests on to itself", async () => {
    const port = await freePort();
    await expect(record({ port, baseUrl: `http://127.0.0.1:${port}` })).rejects.toThrow("abreast itself");
  });
});

describe("a recorded scenario", () => {
  it("plays with new ids, paths and wording, and sends nothing to the API", async () => {
    const { gate, model, path } = await recorded();
    const { code, json } = await gate(`reworded log=${path("log")}`, "--json");
    expect([code, json.results.at(-1)]).toMatchObject([
      0,
      { strategy: "agent", requests: 10, rounds: 3, minRounds: 3, correct: 1, findings: [] },
    ]);
    expect([model.requests.length, new Set(read(path("log")).match(/\w+$/gm))]).toEqual([10, new Set(["ok"])]);
  });

  it("does not write unasked", async () => {
    const { file, path } = await recorded();
    const { code, stderr } = await abreast("run", file, "--agent", appCommand(`log=${path("log")}`), "--trials", 2);
    expect([code, existsSync(path("log"))]).toEqual([2, false]);
    expect(stderr).toContain("issue_refund about 4 times and frobnicate about 4 times");
    expect((await abreast("serve", file)).code).toBe(2);
  });

  it("runs in the built-in loop too, which needs no app", async () => {
    const { file } = await recorded();
    const { json } = await abreast("run", file, "--strategy", "parallel", "--json");
    expect([json.results[0].rounds, json.results[0].correct, json.notes]).toEqual([
      2,
      1,
      [expect.stringContaining("only one user turn"), expect.stringContaining("record with --text")],
    ]);
  });

  it("says what differs when the app has changed, and blames no loop", async () => {
    const { gate } = await recorded();
    const differences = {
      renamed: "the model is to call read_note, which the agent did not offer",
      "new-field": "the input of read_note no longer fits",
      "new-guardrail": "the answer does not fit the request's schema",
      "no-sub-agent": 'never began the conversation "research_policy"',
      "one-turn": "stopped after 1 of 2 user turns",
      "three-turns": "went on after the 2 user turns",
      "sessions=2": "began a conversation that it does not list",
    };
    for (const [words, difference] of Object.entries(differences)) {
      const { code, stdout, stderr } = await gate(words);
      expect([words, code, stdout, stderr]).toEqual([
        words,
        2,
        "",
        expect.stringMatching(new RegExp(`${difference}.*abreast record`, "s")),
      ]);
    }
  });

  it("takes a tool that now fails for a regression, and not for a change to record", async () => {
    const { gate } = await recorded();
    const { code, json } = await gate("broken-tool", "--json");
    expect([code, kindsOf(json.results.at(-1))]).toEqual([1, ["broken-tool"]]);
  });

  it("still plays without a side request, and still finds a fault of the loop", async () => {
    const { gate } = await recorded();
    expect(await gate("no-title")).toMatchObject({ code: 0, stderr: expect.stringContaining('left out "side 2"') });
    const { code, json } = await gate("drop-result", "--json");
    expect([code, kindsOf(json.results.at(-1))]).toEqual([1, ["missing-result"]]);
  });

  it("plays the many conversations of a test suite", async () => {
    const { gate, file } = await recorded({ words: "sessions=45", flags: ["--max-cost", 5] });
    const { code, json } = await gate("sessions=45", "--json");
    expect([outlineOf(file).length, code, json.results.at(-1).requests]).toEqual([45 * 5, 0, 45 * 10]);
  });
});

describe("an agent that is a server", () => {
  const server = async (route, words = "") => {
    const port = await freePort();
    const trigger = `"${process.execPath}" -e 'fetch("http://127.0.0.1:${port}/${route}")'`;
    return {
      words: `port=${port} ${words}`,
      flags: ["--ready", `http://127.0.0.1:${port}/health`, "--trigger", trigger],
    };
  };

  it.each(["chat", "later"])("is started once, and triggered in each trial: /%s", async (route) => {
    const { words, flags } = await server(route);
    const { file, path } = await recorded({ words, flags });
    const agent = appCommand(`${words} log=${path("log")}`);
    const { json } = await abreast(
      "run",
      file,
      "--agent",
      agent,
      ...flags,
      "--allow-writes",
      "--strategy",
      "agent",
      "--json",
    );
    expect([outlineOf(file), json.results[0].trials, json.results[0].correct]).toEqual([WHOLE_APP, 3, 1]);
    expect([read(path("log")).match(/started/g).length, read(path("log")).match(/issue_refund ok/g).length]).toEqual([
      1, 3,
    ]);
  });

  it("fails a trial if it crashes, and shows its error", async () => {
    const { words, flags } = await server("chat");
    const { gate } = await recorded({ words, flags });
    expect(await gate(`${words} crash`, ...flags)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("refund service is gone"),
    });
  });

  it("is refused if it ends before it is ready, or if another server has its port", async () => {
    const { flags } = await server("chat");
    expect(await abreast("run", "--agent", "echo no port >&2", ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/status 0 before.*no port/s),
    });
    const other = start(["serve", "order", "--port", new URL(flags[1]).port]);
    await vi.waitUntil(() => other.result.stdout.includes("Ctrl-C"), 60_000);
    expect(await abreast("run", "--agent", "true", ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("already answers"),
    });
  });
});

describe("a recording", () => {
  /** Records one conversation, with a request for each of the system prompts. */
  async function recordRaw(tools, replies, systems, file = scratch().path("raw.yaml")) {
    const model = await stub((_, number) => replies[number]);
    const interrupt = new AbortController();
    const onListening = ({ url }) => talk(url, tools, systems).finally(() => interrupt.abort());
    await record({ port: 0, baseUrl: model.url, out: [file], signal: interrupt.signal, onListening });
    return file;
  }

  async function talk(baseURL, tools, systems) {
    const client = new Anthropic({ baseURL, apiKey: KEY });
    const [messages, inputs] = [[{ role: "user", content: "Go." }], []];
    for (const system of systems) {
      const { content } = await client.messages
        .stream({ model: "claude-haiku-4-5", max_tokens: 999, system, tools, messages })
        .finalMessage();
      inputs.push(...content.flatMap(({ input }) => input ?? []));
      messages.push(
        { role: "assistant", content },
        {
          role: "user",
          content: content[0].id
            ? content.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "Done." }))
            : "More.",
        },
      );
    }
    return inputs;
  }

  it("follows an id in the system prompt that a handoff brings", async () => {
    const tools = [{ name: "transfer_to_billing" }, { name: "get_case" }];
    const replies = [
      { calls: [{ name: "transfer_to_billing", input: {} }] },
      { calls: [{ name: "get_case", input: { id: "case-1234" } }] },
      {},
    ];
    const systems = (id) => ["You route.", `You bill. The open case is ${id}.`, `You bill. The open case is ${id}.`];
    const server = await serve(await recordRaw(tools, replies, systems("case-1234")));
    onTestFinished(server.close);
    expect(await talk(server.url, tools, systems("case-9876"))).toEqual([{}, { id: "case-9876" }]);
  });

  const say = (input) => [{ calls: [{ name: "get_case", input }] }, {}];
  const GET_CASE = [{ name: "get_case" }];

  it("writes no scenario that cannot be loaded", async () => {
    const file = scratch().path("raw.yaml");
    const deep = Array.from({ length: 63 }).reduce((inner) => ({ inner }), 1);
    await expect(recordRaw(GET_CASE, say(deep), ["", ""], file)).rejects.toThrow(/could not be loaded.*nests deeper/s);
    expect([existsSync(file), existsSync(`${file}.unfinished`)]).toEqual([false, true]);
  });

  it("plays an input that does not fit its tool's schema, since the model sent it", async () => {
    const tools = [{ name: "get_case", input_schema: { type: "object", properties: { id: { type: "number" } } } }];
    const server = await serve(await recordRaw(tools, say({ id: "7" }), ["", ""]));
    onTestFinished(server.close);
    expect(await talk(server.url, tools, [""])).toEqual([{ id: "7" }]);
  });

  it("keeps the old scenario if Ctrl-C comes in the middle of a conversation", async () => {
    const file = await recordRaw(GET_CASE, say({ id: 1 }), ["", ""]);
    const before = read(file);
    await recordRaw(GET_CASE, say({ id: 2 }), [""], file);
    expect([read(file), existsSync(`${file}.unfinished`)]).toEqual([before, true]);
  });

  it("leaves out credentials in any text, also one that is cut, but not a page's token", async () => {
    vi.stubEnv("STRIPE_KEY", `LEAK${"7".repeat(40)}`);
    withKeys();
    const system = [
      "{'passwd': 'LEAK-one'} DB_PASSWORD=LEAK-two",
      JSON.stringify({ n: "1".repeat(20), text: JSON.stringify({ private_key: "LEAK-three" }) }),
      "-----BEGIN RSA PRIVATE KEY-----\nLEAK+four\n-----END RSA PRIVATE KEY-----",
    ].join("\n");
    const long = `${system.padEnd(49_980, " x")} ${process.env.STRIPE_KEY}${" y".repeat(40_000)}`;
    const file = await recordRaw(GET_CASE, say({ page_token: "CgVwYWdlMg", token: "ethereum" }), [long, long]);
    expect(read(file)).not.toContain("LEAK");
    expect(parse(read(file)).conversations[0].calls[0].input).toEqual({ page_token: "CgVwYWdlMg", token: "ethereum" });
  });

  it.each([
    ["get_case", { api_key: "abc-123-def" }, "has redacted-1 in place of a credential"],
    ["delete_case", { id: 2 ** 60 }, "too long to keep exactly"],
  ])("never gives %s an input that the model did not give", async (name, input, message) => {
    const server = await serve(await recordRaw([{ name }], [{ calls: [{ name, input }] }, {}], ["", ""]), {
      allowWrites: true,
    });
    onTestFinished(server.close);
    await expect(talk(server.url, [{ name }], [""])).rejects.toThrow(message);
  });

  it("plays a name that the recorded server allowed, and an answer that was cut off", async () => {
    const tools = [{ name: "案件.get" }];
    const replies = [{ calls: [{ name: "案件.get", input: { n: 1 } }] }, { stop: "max_tokens" }, {}];
    const file = await recordRaw(tools, replies, ["", "", ""]);
    const stops = [];
    const server = await serve(file, { allowWrites: true, onTurn: ({ turn }) => stops.push(turn) });
    onTestFinished(server.close);
    expect([
      await talk(server.url, tools, ["", "", ""]),
      stops,
      parse(read(file)).conversations[0].turns[0].truncated,
    ]).toEqual([[{ n: 1 }], [0, 1], true]);
  });

  it.each([
    ["its input", (id) => `Case ${id} is open.`, ["swapped-result"]],
    ["a counter", (id) => `Your number is ${id === "red" ? 1 : 2}.`, []],
  ])("judges results in another order by whether they hold %s", async (_, resultOf, kinds) => {
    const calls = ["red", "blue"].map((id) => ({ tool: "get_case", input: { id }, returns: resultOf(id) }));
    const scenario = {
      recorded: true,
      tools: [{ name: "get_case", latency: 1 }],
      conversations: [{ calls, response_times: [0] }],
    };
    const found = [];
    const server = await serve(scenario, { onFinding: ({ kind }) => found.push(kind) });
    onTestFinished(server.close);
    const ask = (...messages) =>
      new Anthropic({ baseURL: server.url, apiKey: KEY }).messages.create({
        model: "claude-haiku-4-5",
        max_tokens: 99,
        tools: GET_CASE,
        messages: [{ role: "user", content: "Go." }, ...messages],
      });
    const { content } = await ask();
    const results = content.map(({ id }, at) => ({
      type: "tool_result",
      tool_use_id: id,
      content: calls[1 - at].returns,
    }));
    await ask({ role: "assistant", content }, { role: "user", content: results });
    expect(found).toEqual(kinds);
  });

  it("writes any input so that it reads back the same", () => {
    const text = fc.string({
      unit: fc.constantFrom(" ", "\n", "\t", "\r", "<", "#", ":", "a", "'", '"', "-", "\u0085", "東"),
    });
    const inputs = fc.dictionary(
      fc.oneof(text, fc.constant("<<")),
      fc.oneof(
        text,
        text.map((each) => each.repeat(30)),
        fc.jsonValue({ maxDepth: 2 }),
      ),
      {
        noNullPrototype: true,
      },
    );
    const property = fc.property(inputs, (given) => {
      const input = JSON.parse(JSON.stringify(given));
      expect(parse(commented([], { calls: [{ input }] }), { merge: true }).calls[0].input).toEqual(input);
    });
    fc.assert(property, { seed: 13, numRuns: 3000 });
  });

  it("guesses effects from names and descriptions, and says when it cannot", async () => {
    const cases = [
      ["issue_voucher", "Issue a meal voucher.", "write"],
      ["flight_status", "Returns the status of a flight.", "read"],
      ["refund_policy", "Get the rules for refunds.", "write?"],
      ["issue_status", "Issue status by number.", "write?"],
      ["guest", "Check in the guest.", "write?"],
      ["return_item", "Return the item.", "write?"],
      ["search_replace", "", "write?"],
      ["transfer_to_savings", "", "write"],
      ["check_out_cart", "Checks out the cart.", "write?"],
      ["fetch_and_store", "Fetch a page.", "write?"],
      ["query_database", "Query the database.", "write?"],
      ["get_ticket", "Gets the next ticket and closes it.", "write"],
      ["read_file", "", "read"],
      ["file_search", "", "read"],
    ];
    const tools = cases.map(([name, description]) => ({ name, description }));
    const file = await recordRaw(tools, [{ calls: tools.map(({ name }) => ({ name, input: {} })) }, {}], ["", ""]);
    expect(parse(read(file)).tools.map(({ effect, unsure }) => effect + (unsure ? "?" : ""))).toEqual(
      cases.map((each) => each[2]),
    );
  });
});

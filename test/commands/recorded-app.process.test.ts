import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { BIN, kindsOf, scratch, start } from "../support/cli.js";

const APP = `node "${join(import.meta.dirname, "../support/bank-app.mjs")}"`;
const PRIVATE = /Ottoline|4111|938271|quarterly|Posted/;

/** A model that asks for one call at a time, unless its prompt says "parallel". */
async function lazyModel() {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    requests.push(body);
    const history = JSON.stringify(body.messages);
    const rounds = [
      [["get_customer"], ["get_rates"]],
      [["get_limits", { account: /acc_[\w-]+/.exec(history)?.[0] }]],
      [["send_letter", { text: `Dear neighbour, draft ${"again ".repeat(requests.length)}` }], ["save_note"]],
    ];
    const due = rounds.map((calls) => calls.filter(([name]) => !history.includes(name))).find(({ length }) => length);
    const calls = /parallel/.test(JSON.stringify(body.system)) ? due : due?.slice(0, 1);
    const content = calls?.map(([name, input = {}]) => ({ type: "tool_use", id: `toolu_${name}`, name, input })) ?? [
      { type: "text", text: "I wrote to Ottoline, whose card is 4111111111111111." },
    ];
    const usage = { input_tokens: 10, output_tokens: 10 };
    const message = { type: "message", role: "assistant", model: body.model, content, usage };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ ...message, stop_reason: calls ? "tool_use" : "end_turn" }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  return { requests, url: `http://127.0.0.1:${server.address().port}` };
}

async function recorded(command = APP, ...flags) {
  const [{ requests, url }, { folder, path, write }] = [await lazyModel(), scratch()];
  const env = { ANTHROPIC_API_KEY: "test-key-1", ANTHROPIC_BASE_URL: url };
  const abreast = (args, CHANGE = "") => start(args, { cwd: folder, env: { ...env, CHANGE } }).done;
  const result = await abreast(["record", "--agent", command, "--base-url", url, "--out", "app.yaml", ...flags]);
  const read = (name = "app.yaml") => readFileSync(path(name), "utf8");
  const live = ["app.yaml", "--allow-writes", "--live", "--base-url", url];
  return { result, abreast, read, write, folder, requests, live };
}

const GATE = ["gate", "app.yaml", "--allow-writes"];

describe("a recording", () => {
  it("has an after only where there is evidence, and no text of a result", async () => {
    const { read } = await recorded();
    const [{ calls, answer }] = parse(read()).conversations;
    expect(calls.map(({ after }) => after)).toEqual([
      undefined,
      undefined,
      ["get_customer"],
      ["get_rates", "get_limits"],
      ["get_rates", "get_limits"],
    ]);
    expect(calls[0].result).toMatchObject({
      shape: { name: "string", card: "string", account: "string" },
      values: { account: calls[2].input.account },
    });
    expect([answer, PRIVATE.test(read()), read().includes("Runs ")]).toEqual([
      "I wrote to …, whose … is ….",
      false,
      false,
    ]);
  });

  it("keeps everything with --text", async () => {
    expect((await recorded(APP, "--text")).read()).toMatch(/Runs close_account.*938271.*wrote to Ottoline/s);
  });

  it("is gated by the line that record prints, and the gate's files hold none of its text", async () => {
    const { result, abreast, read } = await recorded();
    const next = /Next: abreast (.*)\n$/.exec(result.stdout)[1].split(" ");
    const outputs = ["run.jsonl", "r.html", "r.md", "r.json"];
    const { code, stdout } = await abreast([...next, ...outputs.flatMap((name) => ["--out", name])]);
    expect([code, stdout]).toEqual([0, expect.stringContaining("app never calls close_account.")]);
    expect(outputs.map(read).join()).not.toMatch(/neighbour|You work|acc_|bank-app/);
    expect((await abreast(["report", "run.jsonl", "--json"])).json.verdict).toBe("passed");
    const again = await abreast([...next, "--baseline", "run.jsonl", "--json"]);
    expect([again.code, again.json.gate[0].changes]).toEqual([0, []]);
  });

  it.each([
    ["race", "write-race"],
    ["swap", "swapped-result"],
    ["type", "broken-tool"],
  ])("finds the fault %s, although its model never batched", async (change, kind) => {
    const { code, json } = await (await recorded()).abreast([...GATE, "--json"], change);
    expect([code, kindsOf(json.results[0])]).toEqual([1, expect.arrayContaining([kind])]);
  });

  it("says what it has never put to the test", async () => {
    const { notes } = (await (await recorded()).abreast([...GATE, "--json"], "new")).json;
    expect(notes.join()).toMatch(/never calls close_account and get_loans.*system prompt of "main" has changed/);
  });

  it("keeps a secret out of its command", async () => {
    const { read, result } = await recorded(`SHOP_API_KEY='abc-123-xyz' OTHER=test-key-1 ${APP}`);
    expect(parse(read()).agent.command).toBe(`SHOP_API_KEY=''"\${SHOP_API_KEY}"'' OTHER=\${ANTHROPIC_API_KEY} ${APP}`);
    expect(result.stdout).toContain("Set SHOP_API_KEY before");
  });

  it("is not written for an app that dies as it starts, whose error comes first", async () => {
    const { result, folder } = await recorded(`node -e 'require("no-such-module")'`);
    expect([result.code, result.stdout, readdirSync(folder)]).toEqual([3, "", []]);
    expect(result.stderr).toMatch(/Cannot find module 'no-such-module'.*ended with status 1/s);
  });
});

describe("recording again", () => {
  it("changes only what has changed, and keeps edits and comments", async () => {
    const { read, write, abreast, folder } = await recorded();
    const edited = `${read().replace("{ tool: save_note,", "{ tool: save_note, may_fail: true,")}# Ours.\nmax_concurrency: 4\n`;
    write("app.yaml", edited);
    const same = await abreast(["record", "--out", "app.yaml"]);
    expect([read(), same.stdout]).toEqual([edited, expect.stringContaining("Nothing has changed")]);

    const { notes } = (await abreast(["record", "--out", "app.yaml", "--json"], "new")).json;
    expect(notes.join()).toContain("the tool get_loans is new; the conversation main changed in its system and tools.");
    expect(read()).toMatch(/# A guess, because.*credit union.*may_fail: true.*# Ours.\nmax_concurrency: 4/s);
    expect([readdirSync(folder), (await abreast(GATE, "new")).code]).toEqual([["app.yaml"], 0]);
  });
});

describe("a live model in the app", () => {
  it("gets the prompt that batches, which is correct and passes", async () => {
    const { abreast, live } = await recorded();
    const { results } = (
      await abreast(["run", ...live, "--system", "own", "--system", "own+strong", "--trials", 1, "--json"])
    ).json;
    expect(results.map((row) => [row.variant, row.rounds, row.correct, kindsOf(row)])).toEqual([
      ["own", 5, 1, ["not-batched"]],
      ["own+strong", 3, 1, []],
    ]);
    expect((await abreast(["gate", ...live, "--system", "own+strong"])).code).toBe(0);
  });

  it("is replaced by --model, unless that is another provider's", async () => {
    const { abreast, live, requests } = await recorded();
    requests.length = 0;
    const refused = await abreast(["run", ...live, "--model", "gpt-5.4"]);
    expect([refused.code, requests, refused.stderr]).toEqual([2, [], expect.stringContaining("does not translate")]);
    await abreast(["run", ...live, "--model", "claude-opus-5", "--trials", 1]);
    expect(new Set(requests.map(({ model }) => model))).toEqual(new Set(["claude-opus-5"]));
  });
});

it("writes a workflow whose commands give the verdict, a summary and annotations", async () => {
  const { abreast, read, write, folder } = await recorded();
  write("requirements.txt", "");
  write("package.json", { devDependencies: { abreast: "file:abreast.tgz" } });
  mkdirSync(join(folder, "node_modules/.bin"), { recursive: true });
  symlinkSync(BIN, join(folder, "node_modules/.bin/abreast"));
  expect((await abreast(["init", "--ci", "app.yaml"])).code).toBe(0);
  const scripts = parse(read(".github/workflows/abreast-app.yml")).jobs.gate.steps.flatMap(({ run }) => run ?? []);
  expect(scripts.slice(0, 2)).toEqual(["npm install", "pip install -r requirements.txt"]);
  const env = { PATH: process.env.PATH, GITHUB_STEP_SUMMARY: "summary.md", CHANGE: "race" };
  const shell = (script) =>
    new Promise((done) =>
      execFile("bash", ["-ec", script], { cwd: folder, env }, (error, out) => done([error?.code, out])),
    );
  expect(await shell(scripts[2])).toEqual([1, expect.stringMatching(/^::error title=write-race in app::.*%0AFix: /m)]);
  await shell(scripts.at(-1));
  expect(read("summary.md")).toContain("The gate failed");
});

it("does not record a server whose conversation never reaches its answer", async () => {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  probe.close();
  const ask = `fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body: JSON.stringify({ model: "claude-sonnet-5", max_tokens: 9, system: "", tools: [{ name: "get_customer" }], messages: [{ role: "user", content: "Hi." }] }) })`;
  const server = `node -e 'http.createServer(async (q, r) => r.end(q.url === "/" ? "" : (await ${ask}, "error"))).listen(${port}, "127.0.0.1")'`;
  const url = `http://127.0.0.1:${port}/`;
  const trigger = `node -e 'fetch("${url}task")'`;
  const { result } = await recorded(server, "--ready", url, "--trigger", trigger, "--agent-timeout", "1s", "--json");
  expect([result.code, result.json.stopped]).toEqual([3, expect.stringContaining("never reached its answer")]);
});

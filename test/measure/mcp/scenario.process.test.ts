import { readFileSync } from "node:fs";
import { describe, expect, it, vi } from "vitest";
import { parse } from "yaml";
import { summarise } from "../../../src/analysis/summarise.js";
import { Tally } from "../../../src/analysis/tally.js";
import { documentOf } from "../../../src/base/document.js";
import { serve } from "../../../src/index.js";
import { checkScenario } from "../../../src/scenario/check.js";
import { abreast, byStrategy, kindsOf, scratch, start } from "../../support/cli.js";
import { listening, shop } from "../../support/mcp.js";
import { INSTANT } from "../../support/scenarios.js";
import { KEY } from "../../support/stub.js";

const READS = [
  { tool: "get_stock", input: { id: "A1" } },
  { tool: "price_get", input: { id: "B2" } },
];
const SECRET = "hunter2-hunter2";
const scenarioOf = (entry, more = {}) =>
  scratch().write("shop.json", { prompt: "Look.", mock: INSTANT, mcp: { shop: entry }, calls: READS, ...more });
const once = ["--trials", 1, "--strategy", "parallel"];

describe("a scenario with mcp", () => {
  it("runs the real tools of one server process, and saves nothing of how that starts", async () => {
    const server = shop();
    const calls = READS.map((call) => ({ ...call, returns: "mocked", latency: "1h" }));
    const file = scenarioOf(
      { ...server.entry, env: { DB_LOGIN: SECRET } },
      { calls, tools: [{ name: "get_stock", latency: "1h" }] },
    );
    const out = scratch().path("run.jsonl");
    const { code, json } = await abreast("run", file, "--trials", 2, "--json", "--out", out);
    expect(code).toBe(0);
    expect(json.results.map(({ correct }) => correct)).toEqual([1, 1, 1, 1]);
    expect(server.calls()).toHaveLength(2 * 4 * 2);
    expect(server.calls()[1]).toEqual({ name: "price.get", input: { id: "B2" } });
    const saved = readFileSync(out, "utf8");
    for (const text of [SECRET, "DB_LOGIN", "mcp-server.mjs", process.execPath]) expect(saved).not.toContain(text);
    expect((await abreast("report", out, "--json")).json.results).toEqual(json.results);

    const [header, ...rest] = saved.split("\n");
    const planted = JSON.parse(header);
    planted.setups[0].scenario.mcp = { shop: server.entry };
    for (const path of [out, scratch().write("planted.jsonl", [JSON.stringify(planted), ...rest].join("\n"))])
      expect((await abreast("run", "--resume", path)).code).toBe(2);
    expect([server.pids().length, server.alive()]).toEqual([1, []]);
  });

  it("runs no write unasked, and takes a tool with no hint for one", async () => {
    const server = shop();
    const refused = await abreast("run", scenarioOf(server.entry, { calls: undefined }), "--trials", 2);
    expect(refused.code).toBe(2);
    expect(refused.stderr).toContain("list_orders about 8 times and send_email about 8 times");
    const live = await abreast("run", scenarioOf(server.entry), "--live", "--base-url", "http://127.0.0.1:9");
    expect(live.stderr).toContain("send_email whenever the model asks");
    expect([server.calls(), server.alive()]).toEqual([[], []]);

    const stated = { calls: undefined, tools: [{ name: "list_orders", effect: "read" }] };
    expect((await abreast("run", scenarioOf({ ...server.entry, tools: ["list_orders"] }, stated), ...once)).code).toBe(
      0,
    );
    expect(
      (await abreast("run", scenarioOf(server.entry, { calls: [{ tool: "send_email" }] }), ...once, "--allow-writes"))
        .code,
    ).toBe(0);
    expect(server.calls().map(({ name }) => name)).toEqual(["list_orders", "send_email"]);
  });

  it("gives a live model the server's tools", async () => {
    const server = shop();
    const tools = READS.map(({ tool }) => ({ name: tool, latency: 0 }));
    const model = await serve({ prompt: "Look.", tools, calls: READS, mock: INSTANT });
    const file = scenarioOf({ ...server.entry, tools: ["get_stock", "price.get"] });
    const { code, json } = await start(["run", file, "--live", "--base-url", model.url, "--json", ...once], {
      env: { ANTHROPIC_API_KEY: KEY },
    }).done.finally(model.close);
    expect([code, json.results[0].correct, server.calls().length]).toEqual([0, 1, 2]);
  });

  it("serves them, and stops the server with the mock", async () => {
    const server = shop();
    const mock = await serve(scenarioOf(server.entry));
    const post = (name) => fetch(`${mock.env.ABREAST_TOOLS_URL}/${name}`, { method: "POST", body: '{"id":"C3"}' });
    expect(await (await post("price_get")).text()).toBe("price.get has C3");
    expect(await (await post("send_email")).text()).toContain("--allow-writes");
    await mock.close();
    expect([server.calls().length, server.alive()]).toEqual([1, []]);
  });

  it("reaches a URL with a header from the environment, and keeps it out of errors", async () => {
    const url = await listening(shop({ token: SECRET, fault: "picky" }).args);
    const file = scenarioOf({ type: "http", url, headers: { Authorization: `Bearer \${SHOP_LOGIN}` } });
    expect((await abreast("run", file)).stderr).toContain("uses the variable SHOP_LOGIN, which is not set");
    const { stdout, stderr } = await start(["run", file, ...once], { env: { SHOP_LOGIN: SECRET } }).done;
    expect(stderr).toContain("No item B2 for [redacted]");
    expect(stdout + stderr).not.toContain(SECRET);
  });

  it("stops the run when the server crashes", async () => {
    const { code, json } = await abreast("run", scenarioOf(shop({ fault: "crash" }).entry), "--json");
    expect([code, json.results[0].trials]).toEqual([3, 0]);
    expect(json.stopped).toContain('The MCP server "shop" exited with status 9');
  });

  it("stops the server and its children on Ctrl-C", async () => {
    const server = shop({ fault: "stubborn" });
    const { child, done } = start(["run", scenarioOf(server.entry)]);
    await vi.waitUntil(() => server.calls().length, 20_000);
    child.kill("SIGINT");
    expect((await done).code).toBe(3);
    expect(server.pids()).toHaveLength(2);
    await vi.waitUntil(() => !server.alive().length, 20_000);
  });

  it.each([
    [{ url: "http://127.0.0.1:9", headers: `Bearer ${SECRET}` }, {}, "mcp.shop.headers is not valid"],
    [{ env: { KEY: SECRET } }, {}, 'Give either "command" or "url"'],
    [{ command: "no-such-program", args: [SECRET] }, {}, '"shop" could not be started (ENOENT)'],
    [null, { tools: [{ name: "get_stok", effect: "read" }] }, 'Did you mean "get_stock"?'],
  ])("explains a mistake without quoting the entry: %#", async (entry, more, message) => {
    const { code, stderr } = await abreast("run", scenarioOf(entry ?? shop().entry, more));
    expect(code).toBe(2);
    expect(stderr).toContain(message);
    expect(stderr).not.toContain(SECRET);
  });

  it("tells apart the tools of two servers that share names", async () => {
    const [a, b] = [shop(), shop()];
    const file = scenarioOf(null, {
      mcp: { mcpServers: { a: a.entry, b: b.entry } },
      calls: [{ tool: "b__get_stock" }],
    });
    expect((await abreast("run", file, ...once)).code).toBe(0);
    expect([a.calls().length, b.calls().length]).toEqual([0, 1]);
  });
});

describe("a server's overlap", () => {
  const ids = ["a", "b", "c"];
  const scenario = checkScenario(
    documentOf(
      {
        prompt: "Go.",
        tools: [{ name: "get", server: "shop", run() {} }],
        calls: ids.map((id) => ({ id, tool: "get", input: { id } })),
      },
      "test",
    ),
    "test",
  );
  /** One response at time 0 with three calls, each of which is [start, end, outcome]. */
  function trace(spans) {
    const calls = spans.map(([startMs, endMs, outcome = "ok"], index) => {
      const id = ids[index];
      return { id, name: "get", input: { id }, expected: id, effect: "read", readyMs: 0, startMs, endMs, outcome };
    });
    const endMs = Math.max(...calls.map((call) => call.endMs));
    const request = { conversation: 0, usage: null, costUsd: null };
    const requests = [
      { ...request, parent: null, startMs: 0, endMs: 0, stop: "tool_use", calls },
      { ...request, parent: 0, startMs: endMs, endMs, stop: "end", calls: [] },
    ];
    return { requests, failure: null, retries: 0, retryWaitMs: 0 };
  }
  const ALONE = trace([
    [0, 1000],
    [1000, 2000],
    [2000, 3000],
  ]);
  const together = (...ends) => trace(ends.map((end) => [0, ...[end].flat()]));
  function rowOf(kind, traces, alone = { serial: ALONE }) {
    const runners = [...Object.keys(alone), kind];
    const tally = new Tally({
      source: "mock",
      clock: "real",
      trials: traces.length,
      runners,
      setups: [{ scenario, variant: "default", api: "anthropic" }],
    });
    for (const [trial, each] of traces.entries()) tally.add({ setup: 0, trial, traces: { ...alone, [kind]: each } });
    return byStrategy(summarise(tally).summary)[kind];
  }

  it.each(["parallel", "agent"])("is judged by the times alone, and %s is not blamed for it", (kind) => {
    const outcome = (...ends) => {
      const row = rowOf(kind, [together(...ends)]);
      return [row.overlap, kindsOf(row)];
    };
    expect(outcome(1000, 1000, 1000)).toEqual([1, []]);
    expect(outcome(1000, 1000, 2000)).toEqual([0.5, []]);
    expect(outcome(1000, 2000, 3000)).toEqual([0, ["server-serial"]]);
    expect(outcome(3000, 3000, 3000)).toEqual([0, ["server-serial"]]);
    // A server that slows down under load is worse than a queue.
    expect(outcome(3000, 6000, 9000)).toEqual([0, ["server-serial"]]);
    expect(outcome(1000, [5, "error"], [5, "error"])).toEqual([0, ["server-busy"]]);
    expect(rowOf(kind, [together(1000, 2000, 3000)]).findings[0]).toMatchObject({ layer: "tools", costMs: 2000 });
  });

  it.each([
    [4, "regressed"],
    [3, "passed"],
  ])("that queues its calls in %i of 7 trials has a gate that %s", (queued, verdict) => {
    const header = { source: "mock", clock: "real", trials: 30, gate: {}, runners: ["batched", "parallel"] };
    const tally = new Tally({ ...header, setups: [{ scenario, variant: "default", api: "anthropic" }] });
    for (let trial = 0; trial < 7; trial++) {
      const parallel = trial < queued ? together(1000, 2000, 3000) : together(1000, 1000, 1000);
      tally.add({ setup: 0, trial, traces: { batched: ALONE, parallel } });
    }
    expect(summarise(tally).summary.verdict).toBe(verdict);
  });

  it("is no saving if a call never succeeded", () => {
    expect(rowOf("parallel", [together(1000, [5, "error"], 1000)]).mistakes[0].message).toContain(
      '"shop" for the call "b"',
    );
  });

  it("still blames a loop that sends the calls one by one", () => {
    expect(kindsOf(rowOf("agent", [ALONE]))).toEqual(["ran-serially"]);
  });

  it("is unknown if no call was timed alone", () => {
    expect(rowOf("parallel", [together(1000, 2000, 3000)], {})).toMatchObject({ overlap: null, findings: [] });
  });

  it("gives no finding for one slow trial in three, or for calls that also fail alone", () => {
    const free = together(1000, 1000, 1000);
    expect(kindsOf(rowOf("parallel", [free, together(1000, 2000, 3000), free]))).toEqual([]);
    const serial = trace([
      [0, 1000],
      [1000, 1005, "error"],
      [1005, 2005],
    ]);
    expect(kindsOf(rowOf("parallel", [together(1000, [5, "error"], 1000)], { serial }))).toEqual([]);
  });
});

describe("init --mcp", () => {
  it("writes a scenario that runs, with no call to a tool and no credential", async () => {
    const server = shop();
    const path = scratch().path("shop.yaml");
    const { code, stdout } = await abreast(
      "init",
      path,
      "--mcp",
      `SHOP_TOKEN=${SECRET} ${server.command} --api-key key-${SECRET.toUpperCase()}`,
    );
    expect([code, server.calls(), server.alive()]).toEqual([0, [], []]);
    expect(stdout).toMatch(/MCP_SECRET\s+and\s+MCP_SECRET_2/);
    const text = readFileSync(path, "utf8");
    expect(text).not.toMatch(/hunter2/i);
    expect(parse(text).tools.map(({ name, effect }) => `${name} ${effect}`)).toEqual([
      "get_stock read",
      "price_get read",
      "list_orders write",
      "send_email write",
    ]);
    const quick = scratch().write("quick.json", { ...parse(text), mock: INSTANT });
    expect((await start(["run", quick, ...once], { env: { MCP_SECRET: "a", MCP_SECRET_2: "b" } }).done).code).toBe(0);
    expect(server.calls().map(({ name }) => name)).toEqual(["get_stock", "price.get"]);
  });

  it("writes no password that is short, has spaces, or has an abbreviated name", async () => {
    const path = scratch().path("shop.yaml");
    const variables = "DB_PASS=hunter2-a MYSQL_PWD=hunter2-b PGPASSWORD=pw123";
    const flags = "--password 'correct horse battery' --token=abc12 --bypass everything";
    await abreast("init", path, "--mcp", `${variables} ${shop().command} ${flags}`);
    const text = readFileSync(path, "utf8");
    expect(text).not.toMatch(/hunter2|pw123|horse|abc12/);
    expect(parse(text).mcp.main.args.slice(-2)).toEqual(["--bypass", "everything"]);
  });

  it("refers to the variable that holds a header's token", async () => {
    const url = await listening(shop({ token: SECRET }).args);
    const { folder, path } = scratch();
    await start(["init", "--mcp", url, "--header", `Authorization: Bearer ${SECRET}`], {
      cwd: folder,
      env: { SHOP_LOGIN: SECRET },
    }).done;
    expect(parse(readFileSync(path("scenario.yaml"), "utf8")).mcp.main).toEqual({
      url,
      headers: { Authorization: `Bearer \${SHOP_LOGIN}` },
    });
  });
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { serveAndReport } from "../../src/commands/serve/index.js";
import { startServer } from "../../src/gateway/server.js";
import { serve } from "../../src/index.js";
import { kindsOf, ROOT, scratch, start } from "../support/cli.js";
import { ask, connect, offer, runLoop, stdioServer } from "../support/mcp-loop.mjs";
import { INSTANT, quickOrder, readLines } from "../support/scenarios.js";

async function served(scenario = quickOrder(), serveIt = serve) {
  const server = await serveIt(scenario);
  onTestFinished(server.close);
  return server;
}

async function connected(env, options) {
  const client = await connect(env, options);
  onTestFinished(() => client.close());
  return client;
}

const textOf = ({ content }) => content[0].text;

describe.each([
  { transport: "http", era: "old" },
  { transport: "http", era: "new" },
  { transport: "stdio", era: "old" },
  { transport: "stdio", era: "new" },
])("over $transport in the $era era", (way) => {
  it("lists the tools with hints, and runs them", async () => {
    const tools = {
      get_stock: { returns: "40 units", description: "Units on hand." },
      get_quote: { fails: "100%", error: "No such quote." },
      get_customer: { input_schema: { type: "object", properties: { id: { type: "string" } }, required: ["id"] } },
    };
    const client = await connected((await served(quickOrder({ tools }))).env, way);
    expect(client.getNegotiatedProtocolVersion()).toBe(way.era === "new" ? "2026-07-28" : "2025-11-25");
    const listed = (await client.listTools()).tools;
    expect(listed.map(({ annotations }) => annotations.readOnlyHint)).toEqual([true, true, true, false, false]);
    expect(listed[0]).toMatchObject({ name: "get_stock", description: "Units on hand." });
    expect(listed[1].inputSchema).toEqual(tools.get_customer.input_schema);

    const call = (name, input) => client.callTool({ name, arguments: input });
    expect(await call("get_stock")).toMatchObject({ isError: false, content: [{ text: "40 units" }] });
    expect(await call("get_quote")).toMatchObject({ isError: true, content: [{ text: "No such quote." }] });
    expect(await call("get_customer", { id: 7 })).toMatchObject({ isError: true });
    for (const name of ["nothing", "../v1/messages", ""])
      await expect(call(name)).rejects.toMatchObject({ code: -32602 });
  });

  it("holds no call back", async () => {
    const waiting = [];
    // No call ends until all have begun.
    const run = ({ n }) =>
      new Promise((resolve) => {
        if (waiting.push(() => resolve(`result ${n}`)) === 20) for (const end of waiting.reverse()) end();
      });
    const { env } = await served({ prompt: "Go.", tools: [{ name: "get", effect: "read", run }] });
    const client = await connected(env, way);
    const numbers = [...Array(20).keys()];
    const results = await Promise.all(numbers.map((n) => client.callTool({ name: "get", arguments: { n } })));
    expect(results.map(textOf)).toEqual(numbers.map((n) => `result ${n}`));
  });

  it("aborts the signal of a cancelled call, and not that of another client's call with the same id", async () => {
    const runs = new Map();
    const run = ({ who }, { signal }) => new Promise((end) => runs.set(who, { signal, end }));
    const { env } = await served({ prompt: "Go.", tools: [{ name: "get", effect: "read", run }] });
    const [first, second] = [await connected(env, way), await connected(env, way)];
    const cancel = new AbortController();
    const cancelled = first.callTool({ name: "get", arguments: { who: "first" } }, cancel).catch(() => "cancelled");
    await vi.waitUntil(() => runs.size === 1, 60_000);
    const kept = second.callTool({ name: "get", arguments: { who: "second" } });
    await vi.waitUntil(() => runs.size === 2, 60_000);
    cancel.abort();
    await vi.waitUntil(() => runs.get("first").signal.aborted, 60_000);
    runs.get("second").end("done");
    expect([await cancelled, textOf(await kept), runs.get("second").signal.aborted]).toEqual([
      "cancelled",
      "done",
      false,
    ]);
  });
});

it("shows a cancelled call in the trace", async () => {
  const { write, path } = scratch();
  const log = [];
  vi.stubGlobal("toolLog", log);
  onTestFinished(() => void vi.unstubAllGlobals());
  const file = write(
    "s.mjs",
    `const run = (_, { signal }) => new Promise(() => toolLog.push(signal));
     export default { prompt: "Go.", mock: ${JSON.stringify(INSTANT)}, tools: [{ name: "get", effect: "read", run }] };`,
  );
  await serveAndReport(file, { out: [path("run.jsonl")] }, async ({ env }) => {
    const client = await connected(env, { transport: "stdio" });
    const tools = [offer("get")];
    const message = await ask(env, { tools });
    const cancel = new AbortController();
    client.callTool({ name: "get" }, cancel).catch(() => {});
    await vi.waitUntil(() => log.length, 60_000);
    cancel.abort();
    await vi.waitUntil(() => log[0].aborted, 60_000);
    const result = { role: "tool", tool_call_id: message.tool_calls[0].id, content: "Error: too slow" };
    await ask(env, { tools, tool_choice: "none", messages: [{ role: "user", content: "Go." }, message, result] });
  });
  const [call] = readLines(path("run.jsonl"))[1].traces.agent.requests[0].calls;
  expect(call).toMatchObject({ outcome: "cancelled", error: "The client cancelled the call.", mcpClient: "other" });
});

describe("the HTTP end", () => {
  const ping = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
  const usual = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  async function statusOf(url, headers, body = ping) {
    const sent = request(url, { method: "POST", headers: { ...usual, ...headers } }).end(body);
    return (await once(sent, "response"))[0].resume().statusCode;
  }
  async function tunnelStatus(url, headers, path = headers.host ?? new URL(url).host) {
    const [response, socket] = await once(request(url, { method: "CONNECT", path, headers }).end(), "connect");
    socket.destroy();
    return response.statusCode;
  }

  it.each([
    [{}, 200],
    [{ origin: "http://localhost:6274" }, 200],
    [{ origin: "https://shop.example" }, 403],
    [{ origin: "null" }, 403],
    [{ host: "shop.example:80" }, 403],
  ])("answers %j with %i", async (headers, status) => {
    const url = (await served()).env.ABREAST_MCP_URL;
    expect([await statusOf(url, headers), await tunnelStatus(url, headers)]).toEqual([status, status]);
  });

  it("survives what is not MCP", async () => {
    const url = (await served()).env.ABREAST_MCP_URL;
    for (const body of ["", "{", "null", '{"method":"initialize"}']) expect(await statusOf(url, {}, body)).toBe(400);
    expect((await fetch(url)).status).toBe(405);
    expect(await statusOf(url, {})).toBe(200);
  });

  it("is not there for a server without a scenario", async () => {
    const server = await startServer(0, () => ({ status: 418, headers: {}, body: "" }));
    onTestFinished(server.close);
    expect([await statusOf(`${server.url}/mcp`, {}), await tunnelStatus(server.url, {})]).toEqual([418, 403]);
  });
});

describe("the stdio end", () => {
  async function relay({ command, args }) {
    const child = spawn(command, args, { env: {}, cwd: "/" });
    onTestFinished(() => void child.kill());
    const exit = once(child, "exit");
    child.stdin.write('not JSON\n{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
    expect(JSON.parse(await once(child.stdout, "data"))).toEqual({ jsonrpc: "2.0", id: 1, result: {} });
    return { child, exit };
  }

  it("needs no variables, works from the built library, and ends with its stdin", async () => {
    const library = await import(join(ROOT, "dist/lib/index.js"));
    const { child, exit } = await relay(stdioServer((await served(quickOrder(), library.serve)).env));
    child.stdin.end();
    expect(await exit).toEqual([0, null]);
  });

  it("ends with the server, which removes the file, and says why it cannot start later", async () => {
    const { env, close } = await serve(quickOrder());
    const server = stdioServer(env);
    const { exit } = await relay(server);
    await close();
    expect([await exit, existsSync(env.ABREAST_MCP_CONFIG)]).toEqual([[0, null], false]);
    const late = spawn(server.command, server.args);
    const [[code], stderr] = await Promise.all([once(late, "exit"), late.stderr.toArray()]);
    expect([code, stderr.join("")]).toEqual([1, expect.stringContaining("works only while its run lasts")]);
  });

  it("ends when abreast is killed", async () => {
    const { folder, write } = scratch();
    const { child, result } = start(["serve", write("s.json", quickOrder())], { env: { TMPDIR: folder } });
    const [, path] = await vi.waitUntil(() => /ABREAST_MCP_CONFIG=(\S+)\n/.exec(result.stdout), 60_000);
    const { exit } = await relay(stdioServer({ ABREAST_MCP_CONFIG: path }));
    child.kill("SIGKILL");
    expect(await exit).toEqual([0, null]);
  });
});

describe("an agent", () => {
  async function run(agent, TMPDIR, scenario) {
    const args = ["run", scratch().write("s.json", scenario), "--trials", 1, "--json", "--agent", agent];
    return (await start(args, { env: { TMPDIR } }).done).json.results.at(-1);
  }

  it("is measured through ABREAST_MCP_CONFIG, which leaves no file", async () => {
    const { folder } = scratch();
    const row = await run(`"${process.execPath}" "${join(ROOT, "test/support/mcp-loop.mjs")}"`, folder, quickOrder());
    expect(row).toMatchObject({ strategy: "agent", correct: 1, failures: [] });
    expect([kindsOf(row), readdirSync(folder)]).toEqual([[], []]);
  });

  it("that uses no MCP needs no temporary folder", async () => {
    const scenario = { prompt: "Go.", tools: [{ name: "get_stock", latency: 1 }], mock: INSTANT };
    expect(
      await run(`python3 "${join(ROOT, "examples/agent.py")}"`, scratch().path("missing"), scenario),
    ).toMatchObject({ correct: 1 });
  });

  it("can share a server with another", async () => {
    const findings = [];
    const { env } = await served(quickOrder(), (scenario) =>
      serve(scenario, { onFinding: (each) => findings.push(each) }),
    );
    await Promise.all(["old", "new"].map(async (era) => runLoop(env, await connected(env, { era }))));
    expect(findings.filter(({ kind }) => kind !== "dead-time")).toEqual([]);
  });
});

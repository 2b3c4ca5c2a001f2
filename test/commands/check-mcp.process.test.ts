import { readFileSync } from "node:fs";
import { describe, expect, it, vi } from "vitest";
import { check } from "../../src/index.js";
import { abreast, kindsOf, scratch, start } from "../support/cli.js";
import { listening, SDK_SERVER, shop } from "../support/mcp.js";

// How long a real call takes depends on the machine, so the judging of times is tested in measure/mcp/plan.test.ts.

const SECRET = "hunter2-hunter2";
const checkOf = (target, ...flags) => abreast("check", "--mcp", target, "--json", ...flags);
const byName = ({ checks }) => Object.fromEntries(checks.map((each) => [each.name, each]));

describe("check --mcp", () => {
  it("calls only reads, from every page, and advises on a missing hint", async () => {
    const server = shop({ fault: "picky" });
    const { code, json } = await checkOf(server.command);
    expect([code, json.verdict]).toEqual([3, "inconclusive"]);
    expect(json.checks.map((each) => [each.name, each.group, each.status, kindsOf(each)])).toEqual([
      ["get_stock", "required", "skipped", []],
      ["price.get", "required", "skipped", []],
      ["list_orders", "required", "skipped", ["missing-hint"]],
      ["send_email", "required", "skipped", []],
    ]);
    expect(json.checks[0].reason).toContain(`--call 'get_stock={"id":"example"}'`);
    expect([server.calls().map(({ name }) => name), server.alive()]).toEqual([["get_stock", "price.get"], []]);
  });

  it("never calls a tool with destructiveHint unasked, even if it claims to only read", async () => {
    const server = shop({ fault: "destructive" });
    const { json } = await checkOf(server.command);
    expect(byName(json)["price.get"].reason).toContain("destructiveHint");
    expect(new Set(server.calls().map(({ name }) => name))).toEqual(new Set(["get_stock"]));
  });

  it.each([
    ["by-id", "failed", ["unsafe-overlap"]],
    [undefined, "passed", []],
  ])("calls from two clients over HTTP (%s)", async (fault, status, kinds) => {
    const url = await listening(shop({ fault, token: SECRET }).args);
    const { json } = await checkOf(url, "--header", `Authorization: Bearer ${SECRET}`, "--probe", "get_stock");
    const line = byName(json)["two clients"];
    expect([line.status, kindsOf(line)]).toEqual([status, kinds]);
  });

  it("calls a tool that is named, with only that input", async () => {
    const server = shop({ ms: 300, fault: "busy" });
    const { code, json } = await checkOf(server.command, "--call", 'send_email={"id":"A1"}', "--probe", "send_email");
    expect([code, json.checks.length, kindsOf(json.checks[0])]).toEqual([1, 1, ["server-busy"]]);
    expect(new Set(server.calls().map((call) => JSON.stringify(call)))).toEqual(
      new Set(['{"name":"send_email","input":{"id":"A1"}}']),
    );
  });

  it.each([[[]], [["--modern"]], [["--port", "0"]], [["--port", "0", "--modern"]]])(
    "speaks to the official SDK with %j",
    async (flags) => {
      const args = [SDK_SERVER, "busy", "--tools", "1", "--ms", "400", ...flags];
      const mcp = flags.includes("--port") ? await listening(args) : `"${process.execPath}" ${args.join(" ")}`;
      const { verdict, checks } = await check({ mcp });
      expect([verdict, checks[0].findings[0]]).toMatchObject(["regressed", { kind: "server-busy", layer: "tools" }]);
    },
  );

  it("warns of a banner on stdout, and checks the server all the same", async () => {
    const server = shop({ fault: "rubbish" });
    const { json, stderr } = await checkOf(server.command);
    expect(stderr).toMatch(/"Listening for requests".*not\s+an\s+MCP\s+message/s);
    expect([json.stopped, byName(json).get_stock.aloneMs]).toEqual([undefined, expect.any(Number)]);
  });

  it("times a tool that has an output schema and returns only text", async () => {
    const { json } = await checkOf(shop({ fault: "unstructured" }).command, "--probe", "get_stock");
    expect(json.checks[0].aloneMs).toEqual(expect.any(Number));
  });

  it("says that it cannot time a tool that runs only as a task, and does not call it", async () => {
    const server = shop({ fault: "task-only" });
    const { json } = await checkOf(server.command, "--probe", "get_stock");
    expect([json.checks[0].reason, server.calls()]).toEqual([expect.stringContaining("only as a task"), []]);
  });

  it.each([
    ["no-start", /^The MCP server said:\n {2}Error: the database refused \[redacted\].*exited with status 7/s, []],
    ["silent", /did not answer the first request within 50 ms/, ["--timeout", "50ms"]],
    ["null-error", /"error":null.*not valid JSON-RPC/s, []],
    ["crash", /exited with status 9/, []],
  ])("explains a server with the fault %s, and stops it", async (fault, message, flags) => {
    const server = shop({ fault });
    const { code, json, stderr } = await checkOf(`DB_LOGIN=${SECRET} API_TOKEN=${SECRET} ${server.command}`, ...flags);
    expect([code, json.checks.filter(({ status }) => status !== "skipped"), server.alive()]).toEqual([3, [], []]);
    expect(stderr).toMatch(message);
    expect(stderr.split(json.stopped)).toHaveLength(2);
    expect(JSON.stringify(json) + stderr).not.toContain(SECRET);
  });

  it("says that a server died of a ping, and that no tool ran", async () => {
    const { json } = await checkOf(shop({ fault: "no-ping" }).command);
    expect(json.checks[0].reason).toMatch(/sent pings.*status 8/);
    expect(json.provenance).toContain("No tool was timed");
  });

  it("does not call a name that is listed both as a write and as a read", async () => {
    const server = shop({ fault: "twice" });
    await checkOf(server.command);
    expect(new Set(server.calls().map(({ name }) => name))).toEqual(new Set(["get_stock", "price.get"]));
  });

  it("fails a server that crashes only when calls overlap", async () => {
    const { code, json } = await checkOf(shop({ fault: "crash-together", ms: 300 }).command);
    expect([code, byName(json)["price.get"].status]).toEqual([1, "skipped"]);
    expect(byName(json).get_stock.failure).toContain("exited with status 9");
  });

  it("stops a hung server and its children on Ctrl-C", async () => {
    const server = shop({ fault: "stubborn" });
    const { child, done } = start(["check", "--mcp", server.command, "--json"]);
    await vi.waitUntil(() => server.calls().length, 20_000);
    child.kill("SIGINT");
    const { code, json } = await done;
    expect([code, json.stopped, server.pids().length]).toEqual([3, "The check was interrupted.", 2]);
    await vi.waitUntil(() => !server.alive().length, 20_000);
  });

  it("asks for a login, sends a header, and keeps its token out of every output", async () => {
    const url = await listening(shop({ token: SECRET, fault: "picky" }).args);
    const refused = await checkOf(`${url}?key=${SECRET}`, "--header", `Authorization: Bearer wrong-${SECRET}`);
    expect([refused.code, refused.json.stopped]).toEqual([3, expect.stringContaining("wants a login (HTTP 401)")]);
    const { path } = scratch();
    const files = ["json", "md", "xml", "csv", "html"].map((extension) => path(`card.${extension}`));
    const outs = files.flatMap((file) => ["--out", file]);
    const { stdout, stderr } = await abreast(
      "check",
      "--mcp",
      url,
      "--header",
      `Authorization: Bearer ${SECRET}`,
      ...outs,
    );
    const texts = [stdout, ...files.map((file) => readFileSync(file, "utf8"))];
    for (const text of texts) expect(text).toMatch(/No item example for \\?\[redacted/);
    for (const text of texts) expect(text).toMatch(/missing-hint|lacks readOnlyHint/);
    expect([...texts, stderr, refused.stdout, refused.stderr].join()).not.toContain(SECRET);
  });

  it.each([
    [["--call", "get_stok={}"], 'Did you mean "get_stock"?'],
    [["--call", `get_stock=${SECRET}`], "has no JSON object"],
    [["--header", "X-Key: 1"], "--header is for a URL"],
    [["--agent", "true"], "--agent cannot be used with --mcp"],
    [["--out", "run.jsonl"], "asks for a run file"],
  ])("refuses %j before any call", async (flags, message) => {
    const server = shop();
    const { code, stderr } = await checkOf(server.command, ...flags);
    expect([code, server.calls(), server.alive()]).toEqual([2, [], []]);
    expect(stderr).toContain(message);
    expect(stderr).not.toContain(SECRET);
  });
});

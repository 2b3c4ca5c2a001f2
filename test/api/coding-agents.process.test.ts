import { describe, expect, it, onTestFinished } from "vitest";
import { WIRES } from "../../src/api/index.js";
import { serve } from "../../src/index.js";
import { offeredTools, resolveName } from "../../src/scenario/tool-names.js";
import { ask, connect, offer, runLoop } from "../support/mcp-loop.mjs";
import { INSTANT, quickOrder } from "../support/scenarios.js";

/** The User-Agent headers that the real programs send. */
const CLAUDE = "claude-cli/2.1.358 (external, sdk-cli)";
const CODEX = "codex_exec/0.177.4 (Debian 12.0.0; x86_64) unknown (codex_exec; 0.177.4)";
const PI = "pi/1.11.0 (linux; node/v24.24.0; x64)";

async function served(scenario = quickOrder()) {
  const [findings, notices] = [[], []];
  const { env, close } = await serve(scenario, {
    onFinding: (finding) => findings.push(finding),
    onNotice: (text) => notices.push(text),
  });
  onTestFinished(close);
  return { env, findings, notices };
}

/** Stands for someone else's MCP server, which passes calls on to ABREAST_TOOLS_URL. */
function bridge({ ABREAST_TOOLS_URL: url }, isLocked) {
  let lock = Promise.resolve();
  const post = async ({ name }) => ({
    content: [{ text: await (await fetch(`${url}/${name}`, { method: "POST" })).text() }],
  });
  return {
    listTools: async () => ({ tools: await (await fetch(url)).json() }),
    callTool(params) {
      lock = isLocked ? lock.then(() => post(params)) : post(params);
      return lock;
    },
    close() {},
  };
}

async function findingFor(kind, clientFor, options) {
  const { env, findings } = await served();
  const client = await clientFor(env);
  onTestFinished(() => client.close());
  await runLoop(env, client, options);
  return findings.find((finding) => finding.kind === kind);
}

describe("advice", () => {
  const oneByOne = () => false;
  const allAtOnce = () => true;

  it.each([CLAUDE, CODEX])("for reads that take turns in %s is the hint", async (userAgent) => {
    const { layer, fix } = await findingFor("ran-serially", bridge, { userAgent, together: oneByOne });
    expect([layer, fix]).toEqual(["tools", expect.stringMatching(/^Give each read .*readOnlyHint: true.*check --mcp/)]);
    expect(fix).not.toContain("executeCalls");
  });

  it("blames the server's lock for a client that overlaps everything", async () => {
    const finding = await findingFor("ran-serially", (env) => bridge(env, true), {
      userAgent: PI,
      together: allAtOnce,
    });
    expect(finding).toMatchObject({ layer: "tools", fix: expect.stringMatching(/^Run "abreast check --mcp"/) });
  });

  it("admits that an unknown client looks like its server", async () => {
    const { message, fix } = await findingFor("ran-serially", (env) => bridge(env, true), { together: allAtOnce });
    expect(message).toContain("cannot tell whether the client or the server");
    expect(fix).toMatch(/^Run "abreast check --mcp"/);
  });

  it.each([
    ["http", "old", "claude-code", "loop", /^Check that CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY/],
    ["http", "new", "claude-code", "loop", /^Check that CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY/],
    ["stdio", "old", "claude-code", "loop", /^Check that CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY/],
    ["stdio", "new", "claude-code", "loop", /^Check that CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY/],
    ["http", "old", "some-gateway", "tools", /^Give each read/],
  ])("over %s (%s era) from the client %s has the layer %s", async (transport, era, name, layer, fix) => {
    const clientFor = (env) => connect(env, { transport, era, name });
    const finding = await findingFor("ran-serially", clientFor, { userAgent: CLAUDE, together: oneByOne });
    expect(finding).toMatchObject({ layer, fix: expect.stringMatching(fix) });
  });

  it("for a race is a change to the server, unless the loop may be the user's", async () => {
    const fixFor = async (userAgent) =>
      (await findingFor("write-race", connect, { userAgent, together: allAtOnce })).fix;
    expect(await fixFor(PI)).toMatch(/^Have the MCP server queue its writes/);
    expect(await fixFor("test")).toMatch(/^Run each write alone.*queue its writes/);
  });

  it("is the usual one where there is no sign of MCP", async () => {
    const { layer, fix } = await findingFor("ran-serially", bridge, { prefix: "", together: oneByOne });
    expect([layer, fix]).toEqual([
      "loop",
      expect.stringMatching(/executeCalls from "abreast" does this\. If the calls take turns/),
    ]);
  });
});

describe("the mock never calls a client's own tool", () => {
  const editing = { prompt: "Go.", tools: [{ name: "edit", effect: "write", latency: 0 }], mock: INSTANT };
  async function called(userAgent, names, tool_choice, scenario = editing) {
    const message = await ask((await served(scenario)).env, { tools: names.map(offer), tool_choice }, userAgent);
    return message.tool_calls?.map((call) => call.function.name) ?? [];
  }

  it.each([CLAUDE, CODEX, PI, "unknown"])("that has the name of the scenario's: %s", async (userAgent) => {
    const names = ["edit", "mcp__abreast__edit", "mcp__other__edit"];
    for (const order of [names, names.toReversed()])
      expect(await called(userAgent, order)).toEqual(["mcp__abreast__edit"]);
  });

  it.each([CLAUDE, CODEX, PI])("while the scenario's are not on offer: %s", async (userAgent) => {
    expect(await called(userAgent, ["edit", "bash"])).toEqual([]);
  });

  it.each([
    [CLAUDE, "Agent"],
    [CODEX, "spawn_agent"],
    [PI, "read"],
    ["unknown", "Bash"],
    ["unknown", "run_shell_command"],
    ["unknown", "apply_patch"],
    ["unknown", "write_file"],
    ["unknown", "mcp__github__create_issue"],
  ])("when %s forces a call to %s", async (userAgent, name) => {
    expect(await called(userAgent, [name], "required")).toEqual([]);
    expect(await called(userAgent, [name, "mcp__abreast__edit"], offer(name))).toEqual([]);
  });

  it("but still gives a structured answer", async () => {
    expect(await called(CLAUDE, ["Bash", "StructuredOutput"], "required")).toEqual(["StructuredOutput"]);
    expect(await called("unknown", ["write_summary"], "required")).toEqual(["write_summary"]);
  });
});

it.each([
  [CODEX, "exec"],
  [PI, "codemode"],
])("%s with tools behind %s gets each batch as one script, and is judged by its calls", async (userAgent, script) => {
  const { env, findings } = await served(quickOrder());
  const client = await connect(env);
  onTestFinished(() => client.close());
  const tools = new Proxy(
    {},
    { get: (_, name) => (input) => client.callTool({ name: name.split("__")[2], arguments: input }) },
  );
  const body = {
    messages: [{ role: "user", content: "Go." }],
    tools: [script, "read"].map(offer),
    parallel_tool_calls: false,
  };
  const printed = [];
  for (let message = await ask(env, body, userAgent); message.tool_calls; message = await ask(env, body, userAgent)) {
    const [{ id, function: call }, ...others] = message.tool_calls;
    expect([call.name, others]).toEqual([script, []]);
    await new (async () => {}).constructor("tools", "text", JSON.parse(call.arguments).code)(tools, (text) =>
      printed.push(text),
    );
    body.messages.push(message, { role: "tool", tool_call_id: id, content: `Script completed\n${printed.at(-1)}` });
  }
  expect(printed).toHaveLength(2);
  // This stand-in starts the two writes of a script together.
  expect(findings.map(({ kind }) => kind)).toEqual(["write-race"]);
});

it("finds tools whose hyphens a client has replaced, and prefers abreast's namespace", () => {
  const known = new Set(["get-stock", "send_message"]);
  expect(resolveName(known, "mcp__abreast__get_stock")).toBe("get-stock");
  const namespace = (name) => ({ type: "namespace", name, tools: [{ type: "function", name: "send_message" }] });
  const tools = ["mcp__abreast", "collaboration"].map(namespace);
  const request = WIRES["openai-responses"].reader.readRequest({ input: "Go.", tools });
  expect(offeredTools(known, request).get("send_message").namespace).toBe("mcp__abreast");
});

it("counts no search when it picks the response to cut off, or to add an unknown tool to", async () => {
  const { env } = await served(quickOrder({ mock: { ...INSTANT, cut_off: 1, unknown_tool: "get_weather" } }));
  const post = async (messages, tools) => {
    const body = JSON.stringify({ model: "m", max_tokens: 999, messages, tools: tools.map((name) => ({ name })) });
    const headers = { "anthropic-version": "2026-10-21" };
    return (await fetch(`${env.ANTHROPIC_BASE_URL}/v1/messages`, { method: "POST", headers, body })).json();
  };
  const prompt = { role: "user", content: "Go." };
  const search = await post([prompt], ["tool_search"]);
  expect(search).toMatchObject({ stop_reason: "tool_use", content: [{ name: "tool_search" }] });
  const found = { role: "user", content: [{ type: "tool_result", tool_use_id: search.content[0].id, content: "ok" }] };
  const next = await post(
    [prompt, { role: "assistant", content: search.content }, found],
    ["tool_search", "get_stock"],
  );
  expect(next).toMatchObject({ stop_reason: "max_tokens", content: [{ name: "get_weather" }, { name: "get_stock" }] });
});

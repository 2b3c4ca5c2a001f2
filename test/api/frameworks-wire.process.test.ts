// What real frameworks were seen to do, in conformance/frameworks, cut down to the least that shows it.
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { abreast, scratch } from "../support/cli.js";

const SCENARIO = { prompt: "Hello", model: "claude-sonnet-5", tools: [{ name: "get_stock", latency: 1 }] };

async function runScript(script, ...flags) {
  const { write, path } = scratch();
  const agent = `"${process.execPath}" "${write("agent.mjs", script)}"`;
  const scenario = write("scenario.json", SCENARIO);
  return abreast("run", scenario, "--agent", agent, "--trials", 1, "--json", "--out", path("run.jsonl"), ...flags);
}

/** Stands in for the API on loopback, and notes the paths asked for. */
async function upstream() {
  const paths = [];
  const server = createServer((request, response) => {
    paths.push(request.url);
    const usage = { input_tokens: 1, output_tokens: 1 };
    response.end(JSON.stringify({ content: [{ type: "text", text: "Hi" }], stop_reason: "end_turn", usage }));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  return { paths, url: `http://127.0.0.1:${server.address().port}` };
}

// The Vercel AI SDK takes ANTHROPIC_BASE_URL to end in /v1, and Anthropic's own SDKs take it not to.
test.each([
  ["/messages", ""],
  ["/messages", "/v1"],
  ["/v1/messages", ""],
  ["/v1/messages", "/v1"],
])("the proxy sends %s to /v1/messages when the user's base URL ends in %j", async (path, ending) => {
  const { paths, url } = await upstream();
  vi.stubEnv("ANTHROPIC_BASE_URL", url + ending);
  vi.stubEnv("OPENAI_BASE_URL", `${url}/v1`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const body = { model: SCENARIO.model, max_tokens: 100, messages: [{ role: "user", content: SCENARIO.prompt }] };
  const request = JSON.stringify({ method: "POST", body: JSON.stringify(body) });
  await runScript(`await (await fetch(process.env.ANTHROPIC_BASE_URL + "${path}", ${request})).text();`, "--live");
  expect(paths).toEqual(["/v1/messages"]);
});

test("a crash deep in a framework is reported with its message, not only its stack", async () => {
  const { stderr } = await runScript(`
    Error.stackTraceLimit = 30;
    const descend = (depth) => (depth ? descend(depth - 1) : JSON.parse("{"));
    try { descend(30); } catch (cause) { throw new Error(["No", "such", "provider"].join(" "), { cause }); }
  `);
  expect(stderr).toMatch(/No such provider\n\s+at .*agent\.mjs/);
});

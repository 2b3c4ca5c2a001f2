import { readFileSync } from "node:fs";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { zodFunction } from "openai/helpers/zod";
import { expect, it, onTestFinished } from "vitest";
import * as z from "zod";
import { JAVASCRIPT_FRAMEWORKS } from "../../conformance/frameworks/javascript/frameworks.ts";
import { PYTHON_FRAMEWORKS } from "../../conformance/frameworks/python/frameworks.ts";
import { scheduleTools } from "../../dist/lib/tools.js";
import { FRAMEWORKS, frameworkFix, frameworkOf } from "../../src/api/frameworks/fixes.js";
import { serve } from "../../src/index.js";
import { ROOT } from "../support/cli.js";

const codeIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);
const ROWS = [...JAVASCRIPT_FRAMEWORKS, ...PYTHON_FRAMEWORKS];

/** `more` holds the option that only some agents add. */
function sourceOf({ agent }) {
  const [file, loop] = agent.split(" ");
  const files = loop ? [file, `javascript/${loop}.ts`] : [file];
  return files
    .map((each) => readFileSync(join(ROOT, "conformance/frameworks", each), "utf8"))
    .join()
    .replace(", ...more", "");
}

const NAMED = "conversation: () => conversationId";

it.each(FRAMEWORKS.filter(({ id }) => id !== "google-adk-typescript"))(
  "prints for $id only code that its agent on the scoreboard runs",
  ({ id, fixes }) => {
    const source = sourceOf(ROWS.find((row) => row.id === (id === "python" ? "anthropic-python" : id)));
    const spans = Object.values(fixes)
      .flatMap(codeIn)
      .flatMap((code) => (code.includes(NAMED) ? [code.replace(`, ${NAMED}`, ""), NAMED] : code));
    expect(spans.length).toBeGreaterThan(0);
    for (const code of spans) expect(source).toContain(code);
  },
);

it.each(ROWS)("shows on the scoreboard only code that $id runs", (row) => {
  for (const code of codeIn(row.fix)) expect(sourceOf(row)).toContain(code);
});

// As captured from the versions in conformance/frameworks.
it.each([
  ["Anthropic/JS 1.25.0", "BetaToolRunner, message-thread", "anthropic"],
  ["Anthropic/JS 1.25.0", undefined, undefined],
  ["Agents/JavaScript 0.20.0", undefined, "openai-agents"],
  ["ai/7.1.21 ai-sdk-provider-utils/5.0.99 node.js/24", undefined, "vercel"],
  ["ai-sdk-openai/4.0.145 ai-sdk-provider-utils/5.0.99 node.js/24", undefined, "vercel"],
  ["AsyncAnthropic/Python 2.25.0", "BetaToolRunner", "anthropic-python"],
  ["AsyncAnthropic/Python 2.25.0", undefined, "python"],
  ["AsyncAnthropic/Python 2.25.0 strands-agents/1.72.0", undefined, "strands"],
  ["Agents/Python 0.30.0", undefined, "openai-agents-python"],
  ["langchain-anthropic/1.9.3", undefined, "langgraph-python"],
  ["pydantic-ai/2.85.0", undefined, "pydantic-ai"],
  ["google-genai-sdk/3.12.0 gl-python/3.11.7 google-adk/2.17.1 gl-python/3.11.7", undefined, "google-adk"],
  [
    "google-genai-sdk/2.32.0 gl-node/v24.24.0 google-adk/2.0.0 gl-typescript/v24.24.0",
    undefined,
    "google-adk-typescript",
  ],
  ["aws-sdk-js/3.1199.0 ua/2.1 lang/js strands-agents-ts-sdk", undefined, "strands-typescript"],
  ["Boto3/1.42.0 lang/python#3.11.7 Botocore/1.42.0 strands-agents", undefined, "strands"],
  [undefined, undefined, undefined],
])("knows %s with the helper %s as %s", (agent, helper, id) => {
  expect(frameworkOf({ "user-agent": agent, "x-stainless-helper": helper })).toBe(id);
});

it.each(["google-adk-typescript", "strands-typescript"])("gives %s no Python", (id) => {
  expect(frameworkFix(id, "race")).toBeDefined();
  for (const fault of ["race", "serial", "limit"])
    expect(frameworkFix(id, fault) ?? "").not.toMatch(/pip|schedule_tools/);
});

it.each([
  ["anthropic", NAMED],
  [undefined, NAMED],
  ["python", "with conversation():"],
  ["anthropic-python", "with conversation():"],
])("has %s name the conversation, since its tools are told none", (id, code) => {
  expect(frameworkFix(id, "race")).toContain(code);
});

it("writes a tool's name into a fix as a string, whatever it holds", () => {
  const [code] = codeIn(frameworkFix("strands", "race", { writes: ['a"$&LIMIT'] }));
  expect(code).toBe('schedule_tools(tools, writes=["a\\"$&LIMIT"])');
});

const NAMES = ["a", "b", "c", "pay", "mail"];
const messages = [{ role: "user", content: "Go." }];
const anthropic = (settings) => ({
  toolOf: (name, run) => ({ name, input_schema: { type: "object" }, run }),
  converse: (url, tools) =>
    new Anthropic({ baseURL: url, apiKey: "mock" }).beta.messages
      .toolRunner({ model: "claude-sonnet-5", max_tokens: 999, messages: [...messages], tools, ...settings })
      .runUntilDone(),
});
const runTools = (url, tools) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey: "mock" }).chat.completions
    .runTools({ model: "gpt-5.4", messages, tools })
    .done();
const RUNNERS = {
  toolRunner: anthropic({}),
  "toolRunner, streamed": anthropic({ stream: true }),
  "toolRunner, eager": anthropic({ stream: true, runToolsEagerly: true }),
  runTools: {
    toolOf: (name, run) => ({
      type: "function",
      function: { name, parameters: { type: "object" }, function: run, ...(name === "pay" && { parse: JSON.parse }) },
    }),
    converse: runTools,
  },
  "runTools, with zodFunction": {
    toolOf: (name, run) => zodFunction({ name, parameters: z.object({}), function: run }),
    converse: runTools,
  },
};

it.each(Object.keys(RUNNERS))("gives %s a line that mends it", async (runner) => {
  const { toolOf, converse } = RUNNERS[runner];
  const findingsWith = async (fix, fails) => {
    const findings = [];
    const scenario = {
      prompt: "Go.",
      tools: NAMES.map((name) => ({
        name,
        latency: 60,
        effect: name.length > 1 ? "write" : "read",
        fails: fails?.includes(name) ? "once" : undefined,
      })),
      max_concurrency: 2,
      mock: { first_token: 0, per_call: 0, answer: 0 },
    };
    const server = await serve(scenario, { port: 0, onFinding: (finding) => findings.push(finding) });
    onTestFinished(() => server.close());
    const tools = NAMES.map((name) =>
      toolOf(name, async () => {
        const response = await fetch(`${server.env.ABREAST_TOOLS_URL}/${name}`, { method: "POST", body: "{}" });
        if (!response.ok) throw new Error(await response.text());
        return response.text();
      }),
    );
    await converse(server.url, fix(tools));
    // A busy machine can cause lost time, but no other finding.
    return findings.filter(({ kind }) => !["dead-time", "partly-serial"].includes(kind));
  };

  const findings = await findingsWith((tools) => tools);
  expect(findings.map(({ kind }) => kind).sort()).toEqual(["over-limit", "write-race"]);
  const { fix } = findings.find(({ kind }) => kind === "over-limit");
  expect(fix).toContain(`Give ${runner.split(",")[0]} `);
  const [code] = codeIn(fix);
  const more = runner.startsWith("toolRunner") ? `, ${NAMED}` : "";
  expect(code).toBe(`scheduleTools(tools, { writes: ["pay", "mail"], maxConcurrency: 2${more} })`);
  const printed = new Function("scheduleTools", "tools", "conversationId", `return ${code}`);
  expect(await findingsWith((tools) => printed(scheduleTools, tools, "Ada"), ["b", "pay"])).toEqual([]);
});

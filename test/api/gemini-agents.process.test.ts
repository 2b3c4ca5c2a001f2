import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { codingAgentNamed } from "../../src/api/coding-agents.js";
import { learnCredentials } from "../../src/api/credentials.js";
import { Secrets } from "../../src/base/secrets.js";
import { abreast, byStrategy, kindsOf, ROOT, scratch } from "../support/cli.js";
import { quickOrder } from "../support/scenarios.js";

const MODEL = "gemini-4-neon";
const agent = (words) => `node "${join(ROOT, "test/support/gemini-agent.mjs")}" ${words}`;

async function gate(words, model = MODEL) {
  const tools = Object.fromEntries(["get_stock", "get_customer", "get_quote"].map((name) => [name, { latency: 300 }]));
  const file = scratch().write("order.json", quickOrder({ model, tools }));
  const flags = ["--pass-rate", "100%", "--drop-to", "0%", "--clock", "real", "--json"];
  const { json } = await abreast("gate", file, "--agent", agent(words), ...flags);
  return { verdict: json.verdict, row: byStrategy(json).agent };
}

describe("agents on @google/genai", () => {
  it.each([
    ["plain", MODEL],
    ["chat stream", MODEL],
    ["by-name no-ids vertex login", MODEL],
    ["vertex stream by-name", "gemini-2.5-flash"],
    ["interactions", MODEL],
    ["stateless stream vertex", MODEL],
  ])("passes a sound one: %s, on %s", async (words, model) => {
    const { verdict, row } = await gate(words, model);
    expect([verdict, kindsOf(row), row.correct, row.requests]).toEqual(["passed", [], 1, 3]);
  });

  it.each([
    ["serial", "ran-serially", undefined],
    ["split", "split-history", /number of function response parts is equal/],
    ["unsigned stream", "altered-call", /missing a thought_signature.*`default_api:get_stock` , position 2/],
    ["stateless split", "split-history", /missing a thought_signature.*`default_api:get_customer`/],
    ["stateless unsigned", "altered-call", /missing a thought_signature/],
  ])("catches one that is %s", async (words, kind, refusal) => {
    const { verdict, row } = await gate(words);
    expect([verdict, kindsOf(row)]).toEqual(["regressed", [kind]]);
    expect(row.failures.map(({ message }) => message)).toEqual(refusal ? [expect.stringMatching(refusal)] : []);
  });
});

it("withholds the user's Google credentials from an agent, and leaves nothing behind", async () => {
  const { path, write } = scratch();
  const real = {
    GEMINI_API_KEY: "real-1",
    GOOGLE_API_KEY: "real-2",
    GOOGLE_VERTEX_API_KEY: "real-3",
    GOOGLE_CLOUD_ACCESS_TOKEN: "real-4",
    GOOGLE_GENAI_USE_VERTEXAI: "true",
    GOOGLE_GENAI_USE_ENTERPRISE: "true",
    GOOGLE_GENAI_USE_GCA: "true",
    GOOGLE_APPLICATION_CREDENTIALS: path("real.json"),
    CLOUDSDK_CONFIG: path("gcloud"),
    GEMINI_CLI_HOME: path("home"),
  };
  for (const [name, value] of Object.entries({ ...real, GOOGLE_MAPS_API_KEY: "for-a-tool" })) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const script = `const fs = require("fs");
    fs.mkdirSync(process.env.GEMINI_CLI_HOME + "/.gemini", { recursive: true });
    fs.writeFileSync(process.argv[2], JSON.stringify(process.env));`;
  await abreast("run", "--trials", 1, "--agent", `node "${write("show.cjs", script)}" "${path("env.json")}"`);
  const seen = JSON.parse(readFileSync(path("env.json"), "utf8"));
  expect(Object.keys(real).filter((name) => seen[name] === real[name])).toEqual([]);
  expect([seen.GEMINI_API_KEY, seen.GOOGLE_MAPS_API_KEY]).toEqual(["mock", "for-a-tool"]);
  // Unset, these would mean the logins in the user's home folder.
  const moved = [seen.GOOGLE_APPLICATION_CREDENTIALS, seen.CLOUDSDK_CONFIG, seen.GEMINI_CLI_HOME];
  expect(moved.map((each) => each.includes("abreast-") && !existsSync(each))).toEqual([true, true, true]);
});

it("redacts the user's Google login, and any access token", () => {
  const login = { type: "authorized_user", refresh_token: "1//0made-up-refresh", client_secret: "d-made-up-secret" };
  vi.stubEnv("GOOGLE_APPLICATION_CREDENTIALS", scratch().write("login.json", login));
  onTestFinished(() => void vi.unstubAllEnvs());
  const text = `${Object.values(login).join(" ")} ya29.${"a".repeat(30)}`;
  expect(learnCredentials(new Secrets()).redact(text)).toBe("authorized_user [redacted] [redacted] [redacted]");
});

it("knows Gemini CLI from its SDK by what it calls itself", () => {
  const names = [
    "GeminiCLI-tui/0.72.0/gemini-3.8-flash (linux; x64)",
    "gemini-cli-mcp-client",
    "google-genai-sdk/2.32.0",
  ];
  expect(names.map((name) => codingAgentNamed(name)?.id)).toEqual(["gemini-cli", "gemini-cli", undefined]);
});

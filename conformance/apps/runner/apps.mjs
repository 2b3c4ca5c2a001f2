// The apps, and what is true of each mode. `faults` are named as abreast names them.
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { supportFolder } from "./support-app.mjs";

export const HERE = resolve(import.meta.dirname, "..");
export const ROOT = resolve(HERE, "../..");
export const SUPPORT = resolve(ROOT, "../shared/cases/app");
/** Every run has a network namespace of its own, so a fixed port is free. */
export const PORT = 3111;

export const isInstalled = () => [".venv/bin/python", "node_modules/.bin/node"].every((p) => existsSync(join(HERE, p)));

const RACE = "write-race";
const SERIAL = "ran-serially";

const pip = (name) => readFileSync(join(HERE, "requirements.txt"), "utf8").match(`(?:^|\n)${name}==(\\S+)`)[1];
const npm = (name) => JSON.parse(readFileSync(join(HERE, "package.json"), "utf8")).dependencies[name];

const server = (type, body) => ({
  ready: `http://127.0.0.1:${PORT}/health`,
  trigger: `curl -fsS http://127.0.0.1:${PORT}/chat -H 'content-type: ${type}' -d '${body}'`,
});

/** `fix` is a part of the fix that the finding must give. */
const insideTools = (mended) => [
  { name: "write lock", env: { WORK: "write lock" }, faults: [] },
  { name: "read lock", ...mended({ WORK: "read lock" }), faults: [SERIAL], fix: "Remove the lock" },
  { name: "blocking", ...mended({ WORK: "blocking" }), faults: [SERIAL], fix: "while one blocks" },
];

const own = {
  folder: () => HERE,
  keepsLog: true,
  modes: [
    { name: "as it comes", env: {}, faults: [RACE] },
    { name: "mended", env: { MODE: "mended" }, faults: [] },
    { name: "locked", env: { MODE: "locked" }, faults: [SERIAL] },
    ...insideTools((env) => ({ env: { ...env, MODE: "mended" } })),
  ],
};

const support = {
  framework: `Vercel AI SDK ${npm("ai")}`,
  needs: SUPPORT,
  provider: "anthropic",
  isAiSdk: true,
  folder: (options) => supportFolder(SUPPORT, HERE, options),
  modes: [
    { name: "as it comes", env: {}, faults: [RACE] },
    { name: "BUG=lock", env: { BUG: "lock" }, faults: [RACE, SERIAL] },
    { name: "STEPS=5", env: { STEPS: "5" }, faults: [RACE] },
    { name: "mended", env: {}, isMended: true, faults: [] },
    { name: "mended, STEPS=5", env: { STEPS: "5" }, isMended: true, faults: [] },
    ...insideTools((env) => ({ env, isMended: true })),
  ],
};

export const APPS = {
  airline: {
    ...own,
    framework: `OpenAI Agents SDK ${pip("openai-agents")}`,
    provider: "openai",
    command: "python airline.py",
  },
  expenses: {
    ...own,
    framework: `Pydantic AI ${pip("pydantic-ai-slim")}`,
    provider: "anthropic",
    command: "python expenses.py",
  },
  meetings: {
    ...own,
    framework: `LangChain ${pip("langchain")}, LangGraph ${pip("langgraph")}`,
    provider: "openai",
    command: "python meetings.py",
    // Its name does not show that it reads, and a gate does not pass on a guess.
    recordFlags: ["--read", "out_of_office"],
    server: server("application/json", '{"message": "Set up a review with the design team today."}'),
  },
  release: {
    ...own,
    framework: `Mastra ${npm("@mastra/core")}`,
    provider: "anthropic",
    isAiSdk: true,
    command: "node release.ts",
  },
  support: { ...support, command: "node support.mjs" },
  "support-server": {
    ...support,
    command: "node server.mjs",
    server: server("text/plain", "Where is ORD-17? I am ann@example.com. Refund it if lost."),
  },
  "support-tests": { ...support, command: "node --test server.test.mjs" },
};

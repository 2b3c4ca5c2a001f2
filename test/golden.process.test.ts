import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { abreast, ROOT, scratch } from "./support/cli.js";
import { linesOf, loop, response, use, WRITERS } from "./support/logs.js";
import { shop } from "./support/mcp.js";
import { LOOKUPS, transcript } from "./support/outputs.js";
import { quickOrder } from "./support/scenarios.js";
import { stub, withKeys } from "./support/stub.js";

/** Whole reports, kept in test/golden. After a change that you meant, run this file with `-u` and read the difference. */

const fixture = (name) => join(ROOT, "test/fixtures", name);
const golden = (text, name) => expect.soft(text).toMatchFileSnapshot(join(ROOT, "test/golden", name));
const FEW = ["--trials", 3];

/** Hides what depends on the machine's speed: times, their shares, and the timeline. */
const withoutTimes = (text) =>
  text
    .replace(/^.*(█|··|├).*\n|^ +0 .*s\n/gm, "")
    .replace(/\d[\d,.]* ?(ms|s|%)(?![a-z])/g, "#")
    .replace(/("(\w*Ms|ms|mean|p50|p95)": )[\d.e-]+/g, '$1"#"');

/** Works in a scratch folder, and in UTC, so that no path or date in a report depends on the machine. */
function inScratch() {
  const { folder, write } = scratch();
  process.chdir(folder);
  vi.stubEnv("TZ", "UTC");
  onTestFinished(() => {
    process.chdir(ROOT);
    vi.unstubAllEnvs();
  });
  return (name, content) => basename(write(name, content));
}

/** Runs the command that `prepare` returns, and compares its terminal, Markdown and JSON output with the kept files. */
async function expectReport(name, prepare, mask = (text) => text) {
  const args = await prepare(inScratch());
  const options = typeof args.at(-1) === "object" ? [args.pop()] : [];
  const { stdout, code } = await abreast(...args, "--out", "r.md", "--out", "r.json", ...options);
  await golden(mask(`${stdout}[exit ${code}]\n`), `${name}.txt`);
  for (const type of ["md", "json"]) await golden(mask(readFileSync(`r.${type}`, "utf8")), `${name}.${type}`);
}

async function saved(write, name, scenario, ...flags) {
  await abreast("run", write(`${name}.json`, scenario), "--out", `${name}.jsonl`, ...flags);
  return `${name}.jsonl`;
}

/** An app with one batch, so that which of its waits is the longest cannot depend on the machine. */
const APP = `
const tools = ["get_stock", "get_quote"].map((name) => ({ name, input_schema: { type: "object" } }));
const messages = [{ role: "user", content: "Can the order ship today?" }];
for (;;) {
  const body = JSON.stringify({ model: "claude-sonnet-5", max_tokens: 999, tools, messages });
  const headers = { "anthropic-version": "2026-10-21", "x-api-key": process.env.ANTHROPIC_API_KEY };
  const response = await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", headers, body });
  const { content } = await response.json();
  if (content[0].type === "text") break;
  const results = content.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "ok" }));
  messages.push({ role: "assistant", content }, { role: "user", content: results });
}`;

function appModel() {
  return stub(({ messages, tools }, number) => {
    const calls = tools.map(({ name }) => use(`toolu_${name}`, name));
    const content = messages.length > 1 ? [{ type: "text", text: "Yes." }] : calls;
    return {
      headers: { "content-type": "application/json" },
      text: JSON.stringify(response(`msg_${number}`, content)),
    };
  });
}

const SLOWER = { ...LOOKUPS, tools: LOOKUPS.tools.map((tool) => ({ ...tool, latency: 2 * tool.latency })) };
const UNBATCHED = { ...LOOKUPS, mock: { ...LOOKUPS.mock, batch: "0%" } };
const reads = (...names) => names.map((name) => [["read_file", { path: name }, "ok"]]);
const TWO_DAYS = [
  ...loop("Read a, b and c.", reads("a", "b", "c")),
  ...loop("Read d and e.", [reads("d", "e").flat(), [["write_file", { path: "f" }, "ok"]]], "b").map((pair) => ({
    ...pair,
    timestamp: pair.timestamp.replace("01-01", "01-12"),
  })),
];

const REPORTS = {
  run: () => ["run", ...FEW],
  "run-narrow": () => ["run", "order", ...FEW, { env: { COLUMNS: "60" } }],
  "run-outage": () => ["run", "meridian-outage", "--strategy", "parallel", ...FEW],
  "run-models": (write) => [
    ...["run", write("s.json", LOOKUPS), "--model", "claude-sonnet-5", "--model", "claude-haiku-4-5"],
    ...["--strategy", "serial", "--strategy", "parallel", ...FEW],
  ],
  "gate-passed": (write) => ["gate", write("s.json", LOOKUPS), "--mock"],
  "gate-failed": (write) => ["gate", write("s.json", UNBATCHED), "--mock"],
  "gate-baseline": async (write) => [
    ...["gate", write("s.json", SLOWER), "--mock"],
    ...["--baseline", await saved(write, "before", LOOKUPS)],
  ],
  compare: async (write) => [
    "compare",
    await saved(write, "before", LOOKUPS, "--strategy", "parallel"),
    await saved(write, "after", UNBATCHED, "--strategy", "parallel"),
  ],
  "analyze-har": (write) => ["analyze", write("log.har", WRITERS.har(TWO_DAYS)), "--text", "--split", "2027-01-10"],
  "analyze-session": (write) => ["analyze", write("session.jsonl", linesOf(transcript()))],
};

const RUN_FILES = [
  "format-1-run",
  "format-1-gate",
  "format-1-agent",
  "e4b2c9d-agent-race",
  "e4b2c9d-own-serial",
  "e4b2c9d-own-passed",
  "e4b2c9d-check",
];

describe("the whole output of", () => {
  it.each(Object.entries(REPORTS))("%s", (name, prepare) => expectReport(name, prepare));

  it.each(RUN_FILES)("report %s", (name) => expectReport(`report-${name}`, () => ["report", fixture(`${name}.jsonl`)]));

  it("record", () =>
    expectReport(
      "record",
      async (write) => {
        withKeys();
        const flags = [
          "--agent",
          `"${process.execPath}" ${write("app.mjs", APP)}`,
          "--base-url",
          (await appModel()).url,
        ];
        // On so wide a terminal, the length of a time cannot move the end of a line.
        return ["record", ...flags, "--out", "app.yaml", { env: { COLUMNS: "1000" } }];
      },
      withoutTimes,
    ));

  it("check --mcp", () => expectReport("check-mcp", () => ["check", "--mcp", shop({ fault: "picky" }).command]));

  it("serve", () =>
    expectReport(
      "serve",
      (write) => ["serve", write("s.json", quickOrder()), { signal: AbortSignal.abort() }],
      (text) => text.replace(/(127\.0\.0\.1):\d+/g, "$1:PORT").replace(/(ABREAST_MCP_CONFIG=).*/, "$1FILE"),
    ));

  it("init", async () => {
    const log = inScratch()("log.har", WRITERS.har(TWO_DAYS));
    for (const [name, flags] of Object.entries({ init: [], "init-from-log": ["--from", log] })) {
      const { stdout } = await abreast("init", `${name}.yaml`, ...flags);
      await golden(`${stdout}[the file]\n${readFileSync(`${name}.yaml`, "utf8")}`, `${name}.txt`);
    }
  });

  it("list", async () => {
    await golden((await abreast("list")).stdout, "list.txt");
    await golden((await abreast("list", "--json")).stdout.replaceAll(ROOT, "ROOT"), "list.json");
  });
});

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { parse } from "yaml";
import { gate, record, run, serve } from "../../src/index.js";
import { abreast, scratch } from "../support/cli.js";

const support = (name) => join(import.meta.dirname, "../support", name);
const COMMANDS = {
  node: `"${process.execPath}" "${support("own-app.mjs")}"`,
  python: `PYTHONPATH="$PYTHONPATH:${support("../../python")}" python3 "${support("own-app.py")}"`,
};
const NAMES = ["get_a", "get_b", "get_c", "save_d", "save_e"];
const isRead = (name) => name.startsWith("get");
const SCENARIO = {
  prompt: "Go.",
  tools: NAMES.map((name) => ({ name, latency: 2, effect: isRead(name) ? "read" : "write" })),
  calls: NAMES.map((tool) => ({ tool, input: {}, round: isRead(tool) ? 1 : 2, may_fail: true })),
  mock: { first_token: 5, per_call: 0, answer: 5 },
};

async function findingsOf(language, variables, scenario = SCENARIO) {
  const agent = `${variables} ${COMMANDS[language]}`;
  const summary = await run({ scenarios: [scenario], agent, allowWrites: true, trials: 1, strategies: ["agent"] });
  const [{ findings, failures }] = summary.results;
  expect(failures).toEqual([]);
  // A pause of the machine is no concern of these tests.
  const found = findings.filter(({ kind }) => kind !== "dead-time" && kind !== "partly-serial");
  return {
    ...summary,
    kinds: found.map(({ kind }) => kind),
    text: found.map((each) => each.message + each.fix).join(),
  };
}

describe.each([
  ["node", ["timer", "sleep", "fetch", "file", "child", "socket"]],
  ["python", ["timer", "thread", "child", "socket"]],
])("the preload for %s", (language, waits) => {
  it.each(waits)("sees a race, and a lock inside a tool, at a wait of the kind %s", async (wait) => {
    expect((await findingsOf(language, `WAIT=${wait}`)).kinds).toEqual(["write-race"]);
    expect((await findingsOf(language, `WAIT=${wait} MODE="write-lock read-lock"`)).kinds).toEqual(["ran-serially"]);
  });

  it.each([
    ['MODE="write-lock read-lock"', /each began its work only when another had ended.*Remove the lock/],
    ["MODE=awaited", /ran one after another\. Seen.*Start all the reads/],
    ["WAIT=blocking", /blocks the event loop at \S+own-app\.\w+:\d+\..*async form/],
  ])("fits the fix to %s", async (variables, text) => {
    expect(await findingsOf(language, variables)).toMatchObject({
      kinds: ["ran-serially"],
      text: expect.stringMatching(text),
    });
  });

  it("does not blame the printed fix", async () => {
    expect((await findingsOf(language, "MODE=scheduled")).kinds).toEqual([]);
  });

  it("finds no fault in calls that never wait", async () => {
    expect((await findingsOf(language, "WAIT=none")).kinds).toEqual([]);
  });

  it("counts the calls beyond a limit", async () => {
    const { kinds, text } = await findingsOf(language, "MODE=write-lock", { ...SCENARIO, max_concurrency: 2 });
    expect([kinds, text]).toEqual([["over-limit"], expect.stringContaining("3 tools ran at once")]);
  });

  it.each(language === "node" ? ["", "http"] : [""])("brings back a request for another host (%s)", async (mode) => {
    let escaped = 0;
    const other = createServer((_, response) => response.end(String(escaped++))).listen(0, "127.0.0.1");
    await once(other, "listening");
    onTestFinished(() => other.close());
    const variables = `API_URL=http://127.0.0.1:${other.address().port} MODE="write-lock ${mode}"`;
    expect([(await findingsOf(language, variables)).results[0].requests, escaped]).toEqual([3, 0]);
  });
});

describe("a hand-written loop in JavaScript", () => {
  it.each([
    ["MODE=executed", []],
    ['MODE="executed fails-save_d"', []],
    ['WAIT=unknown MODE="scheduled"', []],
    ['MODE="write-lock fails-save_d"', ["write-race"], /save_e ran although the write before it, save_d, had failed/],
    ['MODE="write-lock twice"', ["executed-twice"]],
    ['WAIT=unknown MODE="write-lock"', ["write-race"], /a lock inside could not be seen/],
  ])("with %s has %j", async (variables, kinds, text = /^/) => {
    expect(await findingsOf("node", variables)).toMatchObject({ kinds, text: expect.stringMatching(text) });
  });

  it("is told that writes which never wait were started together", async () => {
    expect((await findingsOf("node", "WAIT=none")).notes.join()).toMatch(/starts save_d and save_e beside other calls/);
  });

  it("gets exit 3 and the line to add, and a verdict once it has that line", async () => {
    const file = scratch().write("s.json", SCENARIO);
    const gated = (mode, ...flags) =>
      abreast("gate", file, "--allow-writes", "--agent", `MODE="${mode}" ${COMMANDS.node}`, ...flags);
    const [unseen, seen, without] = [await gated("unseen"), await gated(""), await gated("", "--no-preload")];
    expect([unseen.code, seen.code, without.code]).toEqual([3, 1, 3]);
    expect(unseen.stdout.replace(/\s+/g, " ")).toContain("tools = observeTools(tools)");
  });

  it("passes in four runs", async () => {
    const runs = scratch().path("runs");
    const agent = `echo >> "${runs}"; MODE=scheduled ${COMMANDS.node}`;
    const { verdict } = await gate({ scenarios: [SCENARIO], agent, allowWrites: true });
    expect([verdict, readFileSync(runs, "utf8").length]).toEqual(["passed", 4]);
  });
});

it("keeps an app's own NODE_OPTIONS and sitecustomize working", async () => {
  const { path, write } = scratch();
  const mark = write("mark.cjs", `require("fs").appendFileSync(${JSON.stringify(path("marks"))}, "node ")`);
  write("sitecustomize.py", `open(${JSON.stringify(path("marks"))}, "a").write("python ")`);
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("NODE_OPTIONS", `--require "${mark}"`);
  vi.stubEnv("PYTHONPATH", path(""));
  for (const language of ["node", "python"]) expect((await findingsOf(language, "")).kinds).toEqual(["write-race"]);
  expect(readFileSync(path("marks"), "utf8")).toMatch(/^node .*python $/);
});

it("records which reads took turns and which writes raced, at the address in the app's code", async () => {
  const api = await serve(SCENARIO);
  onTestFinished(() => api.close());
  const file = scratch().path("app.yaml");
  const agent = `API_URL=${api.url} WAIT=slow MODE=read-lock ${COMMANDS.node}`;
  const { recording, provenance } = await record({ agent, baseUrl: "http://127.0.0.1:9", out: [file] });
  expect(recording.batches.longest.map(({ ran }) => ran)).toEqual([
    "get_a, get_b and get_c took turns.",
    "The write save_e overlapped save_d.",
  ]);
  expect(recording.changes[0]).toMatchObject({ kind: "overlap-reads", advice: expect.stringContaining("the lock") });
  expect(provenance).toContain("the preload timed the tools");
  // Each read sleeps for 300 ms, and the last has waited twice as long for the lock.
  const [a, , c] = parse(readFileSync(file, "utf8")).tools.map(({ latency }) => Number.parseInt(latency, 10));
  expect([a >= 299, c >= 299, c < recording.batches.longest[0].ms - 598]).toEqual([true, true, true]);
});

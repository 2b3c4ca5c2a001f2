import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, utimesSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { gate, run, serve } from "../../src/index.js";
import { createMock } from "../../src/msw.js";
import { agentCommand } from "../support/agent-cases.js";
import { abreast, BIN, scratch } from "../support/cli.js";
import { INSTANT, lookups, quickOrder, readLines } from "../support/scenarios.js";

const SECRET = "hunter2-of-no-known-shape";
const OUTPUTS = ["a.jsonl", "a.json", "a.html", "a.md", "a.xml", "a.csv", "a.trace.json"];
const outFlags = (path, names = OUTPUTS) => names.flatMap((name) => ["--out", path(name)]);
const holding = (path, text, names = OUTPUTS) =>
  names.filter((name) => readFileSync(path(name), "utf8").includes(text));

describe("what a program printed", () => {
  it("is shown from its error's message, and reaches no file and no JSON", async () => {
    const { path, write } = scratch();
    const source = `console.error("noise\\n".repeat(50)); throw Object.assign(new Error("Cannot log in as ${SECRET}"), { dump: "x".repeat(99).split("").map((x) => x.repeat(200)) });`;
    const agent = `"${process.execPath}" "${write("agent.mjs", source)}"`;
    const { stdout, stderr } = await abreast("run", "--agent", agent, "--json", ...outFlags(path));
    expect(stderr).toMatch(new RegExp(`stderr says:\nError: Cannot log in as ${SECRET}`));
    expect([stdout.includes(SECRET), holding(path, SECRET)]).toEqual([false, []]);
  });

  it("includes a real tool's error", async () => {
    const { path } = scratch();
    const tools = [{ name: "get_row", run: () => Promise.reject(new Error(`Denied: ${SECRET}`)) }];
    const notices = [];
    const options = { scenarios: [{ prompt: "Go.", tools, mock: INSTANT }], trials: 1, out: OUTPUTS.map(path) };
    await run({ ...options, onNotice: (text) => notices.push(text) });
    expect([holding(path, SECRET), notices]).toEqual([[], [`The tool get_row failed: Denied: ${SECRET}`]]);
  });
});

it("says that a prompt or a result changed, and quotes neither", async () => {
  const { path, write } = scratch();
  const version = (text) => {
    const tools = lookups().tools.map((tool) => ({
      ...tool,
      description: text,
      returns: { [text]: text },
      error: text,
    }));
    const calls = [
      ...tools.map(({ name }) => ({ tool: name })),
      { id: `${text.length}`, tool: "get_stock", returns: text },
    ];
    return write("s.json", lookups({ prompt: text, system: text, tools, calls }));
  };
  await abreast("run", version("private old"), "--out", path("old.jsonl"));
  await abreast("run", version("private newer"), "--out", path("new.jsonl"));
  const pages = OUTPUTS.slice(1);
  for (const args of [
    ["gate", path("s.json"), "--mock", "--baseline", path("old.jsonl")],
    ["compare", path("old.jsonl"), path("new.jsonl")],
  ]) {
    const { stdout } = await abreast(...args, ...outFlags(path, pages));
    expect(stdout.replace(/\s+/g, " ")).toContain("tools.get_stock.returns: changed");
    expect([stdout.includes("private"), holding(path, "private", pages)]).toEqual([false, []]);
  }
});

describe("a function that writes", () => {
  const writer = () => {
    const runs = [];
    const tools = [{ name: "charge", effect: "write", run: () => runs.push(1) }];
    return { runs, scenario: { prompt: "Go.", tools, mock: INSTANT } };
  };

  it("does not run unasked, through any interface", async () => {
    const { runs, scenario } = writer();
    await expect(run({ scenarios: [scenario] })).rejects.toThrow(/charge about 12 times.*--allow-writes/);
    await expect(gate({ scenarios: [scenario], mock: true })).rejects.toThrow("--allow-writes");
    await expect(serve(scenario)).rejects.toThrow("--allow-writes");
    await expect(createMock(scenario)).rejects.toThrow("--allow-writes");
    expect(runs).toEqual([]);
  });

  it("is counted twice in a live eager trial, which replays a parallel conversation", async () => {
    const options = { live: true, baseUrl: "http://127.0.0.1:1", strategies: ["eager"], trials: 3 };
    await expect(run({ scenarios: [writer().scenario], ...options })).rejects.toThrow("charge about 6 times");
  });

  it("runs as often as that said when it is allowed", async () => {
    const { runs, scenario } = writer();
    await run({ scenarios: [scenario], allowWrites: true });
    expect(runs).toHaveLength(12);
  });
});

describe("a folder", () => {
  const module = (name) => `export default ${JSON.stringify(lookups({ name }))};`;

  it("runs only modules that are named as scenarios, and names what it leaves out", async () => {
    const { folder, path, write } = scratch();
    write("seed-db.mjs", `import { writeFileSync } from "node:fs"; writeFileSync(${JSON.stringify(path("ran"))}, "");`);
    write("a.scenario.mjs", module("a"));
    write("b.test.yaml", lookups({ name: "b" }));
    write("tsconfig.json", {});
    mkdirSync(path("more"));
    write("more/c.yaml", lookups({ name: "c" }));
    const { json } = await abreast("gate", folder, "--mock", "--json");
    expect([json.results.map((row) => row.scenario), existsSync(path("ran"))]).toEqual([["a", "b"], false]);
    expect(json.notes).toEqual([expect.stringContaining("seed-db.mjs"), expect.stringContaining("c.yaml")]);
  });

  it("is refused if another module looks like a scenario, unless that is named too", async () => {
    const { folder, write } = scratch();
    write("a.yaml", lookups({ name: "a" }));
    const file = write("b.mjs", module("b"));
    expect(await abreast("gate", folder, "--mock")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("b.scenario.mjs"),
    });
    expect((await abreast("gate", folder, file, "--mock", "--json")).json.gate).toHaveLength(2);
  });
});

describe("an old run file", () => {
  it("is replaced only by a run of its own sort that finished", async () => {
    const { path, write } = scratch();
    const args = ["run", write("s.json", quickOrder()), "--out", path("base.jsonl")];
    const sound = ["--agent", agentCommand("anthropic"), "--strategy", "agent", "--trials"];
    await abreast(...args, ...sound, 1);
    const before = readFileSync(path("base.jsonl"), "utf8");
    const mistyped = await abreast(...args, "--agent", "nod agent.js", "--json");
    expect([mistyped.code, mistyped.json.runFile]).toEqual([3, path("base.unfinished.jsonl")]);
    expect((await abreast(...args)).code).toBe(2);
    expect(readFileSync(path("base.jsonl"), "utf8")).toBe(before);
    await abreast(...args, ...sound, 2);
    expect([readLines(path("base.jsonl")).length, existsSync(path("base.unfinished.jsonl"))]).toEqual([3, false]);
  });

  it("survives a merge that fails", async () => {
    const { path } = scratch();
    for (const [name, seed] of [
      ["a", 1],
      ["b", 2],
      ["all", 3],
    ])
      await run({ seed, out: [path(`${name}.jsonl`)] });
    expect((await abreast("report", path("a.jsonl"), path("b.jsonl"), "--out", path("all.jsonl"))).code).toBe(2);
    expect(readLines(path("all.jsonl"))[0].seed).toBe(3);
  });
});

describe("a full disk", () => {
  /** Runs the command with a limit on the size of every file, in blocks of 512 bytes. */
  const withLimit = (blocks, cwd, ...args) =>
    spawnSync("sh", ["-c", `trap "" XFSZ; ulimit -f ${blocks}; exec "$@"`, "sh", process.execPath, BIN, ...args], {
      cwd,
      encoding: "utf8",
    });

  it("loses neither the verdict, the other outputs nor the old files", () => {
    const { folder, path, write } = scratch();
    execFileSync(process.execPath, [BIN, "run", "--out", "a.jsonl"], { cwd: folder });
    write("a.html", "old");
    const before = readFileSync(path("a.jsonl"), "utf8");
    const { status, stdout, stderr } = withLimit(
      8,
      folder,
      "gate",
      "meridian",
      "--mock",
      ...outFlags(String, ["a.jsonl", "a.html", "a.md"]),
    );
    expect([status, stdout, stderr]).toEqual([
      2,
      expect.stringContaining("The gate passed"),
      expect.stringMatching(/a\.jsonl.*\n.*a\.html/),
    ]);
    expect(["a.jsonl", "a.html"].map((name) => readFileSync(path(name), "utf8"))).toEqual([before, "old"]);
    expect(readFileSync(path("a.md"), "utf8")).toContain("The gate passed");
    expect(readdirSync(folder).filter((name) => /lock|tmp/.test(name))).toEqual([]);
  });

  it("keeps a regression's exit code, and gives the library its results", async () => {
    const { path, write } = scratch();
    symlinkSync("/dev/full", path("a.md"));
    const file = write("s.json", lookups({ mock: { batch: 0 } }));
    expect(await abreast("gate", file, "--mock", "--out", path("a.md"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("disk is full"),
    });
    await expect(gate({ scenarios: [file], mock: true, out: [path("a.md")] })).rejects.toMatchObject({
      summary: { verdict: "regressed" },
    });
  });

  it("leaves no lock, and an empty one from before blames no one", async () => {
    const { folder, path, write } = scratch();
    expect([withLimit(0, folder, "run", "--out", "a.jsonl").status, readdirSync(folder)]).toEqual([2, []]);
    utimesSync(write("a.jsonl.lock", ""), 0, 0);
    expect((await abreast("run", "--out", path("a.jsonl"))).code).toBe(0);
  });
});

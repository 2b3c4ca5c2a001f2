import { exec } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { FINDING_KINDS } from "../src/analysis/findings/kinds.js";
import { serve } from "../src/index.js";
import { loadOneScenario } from "../src/scenario/load.js";
import { scenarioJsonSchema } from "../src/scenario/schema.js";
import { appCommand, appModel } from "./support/app-model.js";
import { abreast, BIN, ROOT, scratch } from "./support/cli.js";
import { TRIP, WRITERS } from "./support/logs.js";
import { INSTANT } from "./support/scenarios.js";
import { KEY, MERIDIAN_CALLS, messageFrames } from "./support/stub.js";

const PAGES = [
  "README.md",
  "examples/README.md",
  ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocksOf = (page) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, language, text]) => ({ language, text }));

/** Stands in for the traffic that a reader has. */
const TRAFFIC = {
  log: {
    entries: [
      {
        request: {
          method: "POST",
          url: "https://api.example/v1/messages",
          postData: { text: '{"model":"m","messages":[{"role":"user","content":"Go."}]}' },
        },
        response: { status: 200, content: { text: messageFrames({ calls: MERIDIAN_CALLS }).join("") } },
      },
    ],
  },
};

/** Runs a page's examples in order, as its reader would, with the mock standing in for a live model. */
async function follow(page) {
  const { folder, path, write } = scratch();
  mkdirSync(path("node_modules"));
  mkdirSync(path("examples"));
  symlinkSync(ROOT, path("node_modules/abreast"));
  for (const copy of ["agent.py", "examples/agent.py"]) copyFileSync(join(ROOT, "examples/agent.py"), path(copy));
  write("traffic.har", TRAFFIC);
  mkdirSync(path(".claude/projects"), { recursive: true });
  write(".claude/projects/session.jsonl", WRITERS.transcript(TRIP));
  write("server.js", `await import(${JSON.stringify(join(ROOT, "test/support/mcp-server.mjs"))});`);
  write("package.json", { type: "module", scripts: { start: appCommand() } });
  const shell = (command) =>
    promisify(exec)(`exec </dev/null; ${command}`, {
      cwd: folder,
      env: { PATH: process.env.PATH, HOME: folder, npm_config_update_notifier: "false", ANTHROPIC_API_KEY: KEY },
    });
  let live;
  let ran = 0;
  for (const { language, text } of blocksOf(page)) {
    const [, file] = /^(?:#|\/\/) ([\w-]+\.\w+)\n/.exec(text) ?? [];
    if (file) write(file, text);
    if (file && language === "ts" && text.includes("console.log")) {
      await shell(`"${join(ROOT, "node_modules/.bin/jiti")}" ${file}`);
      ran++;
    }
    for (const line of language === "sh" ? (text.match(/^(abreast|echo) .*/gm) ?? []) : []) {
      let command = line.replace(/\s+#.*/, "").replace(/^abreast/, `"${process.execPath}" "${BIN}"`);
      // A served mock answers one task, so the suite runs on the built-in mock.
      if (line.includes(" batching ")) command = command.replace(" --live", "");
      else if (line.includes("--live")) {
        live ??= await serve({ ...(await loadOneScenario(path(line.split(" ")[2]))), mock: INSTANT });
        command += ` --base-url ${live.url}`;
      }
      if (line.startsWith("abreast record")) command += ` --base-url ${(await appModel()).url}`;
      // A server is judged by its times, so this only makes sure that the command reaches it.
      if (line.includes("--mcp")) command = `${command} --json | grep -q get_stock`;
      if (line.startsWith("abreast check --agent") && !line.includes("--probe")) command += " --probe one-call";
      // An agent waits in real time, so one trial has to settle its gate.
      if (/gate .*--agent/.test(line)) command += " --pass-rate 100% --drop-to 0%";
      // The tools of the stand-in app are too quick to judge.
      if (/gate app.yaml/.test(line)) command += " --allow-unchecked";
      await shell(command);
      ran++;
    }
  }
  await live?.close();
  return ran;
}

describe("the docs", () => {
  it.each([
    "README.md",
    "docs/scenarios.md",
    "docs/compare.md",
    "docs/gate.md",
    "docs/metrics.md",
    "docs/agent.md",
    "docs/record.md",
    "docs/commands.md",
  ])("have examples that work as written: %s", async (page) => {
    expect(await follow(page)).toBeGreaterThan(1);
  });

  it("open with the real output", async () => {
    expect(blocksOf("README.md").find(({ language }) => language === "text").text).toBe((await abreast("run")).stdout);
  });

  it.each(PAGES)("link only to what exists: %s", (page) => {
    const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      if (!existsSync(target) || !anchor) return !existsSync(target);
      const headings = read(target)
        .match(/^#+ .*/gm)
        .map((line) =>
          line
            .toLowerCase()
            .replace(/^#+ |[^\w -]/g, "")
            .replaceAll(" ", "-"),
        );
      return !headings.includes(anchor);
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });

  it("cover every scenario key, finding, result field and flag", async () => {
    const missing = (names, ...pages) =>
      names.filter((name) => !pages.some((page) => read(`docs/${page}.md`).includes(`\`${name}\``)));
    const { $schema: _, ...keys } = scenarioJsonSchema().properties;
    const inner = [keys.tools.items, keys.calls.items, keys.conversations.items, keys.mock, keys.gate].flatMap(
      ({ properties }) => Object.keys(properties),
    );
    expect(missing([...Object.keys(keys), ...inner], "scenarios", "gate")).toEqual([]);
    expect(missing(Object.keys(FINDING_KINDS), "findings")).toEqual([]);
    const { json } = await abreast("run", "--json");
    expect(missing([...Object.keys(json), ...Object.keys(json.results[0])], "metrics")).toEqual([]);
    const help = (await abreast("run", "--help")).stdout + (await abreast("gate", "--help")).stdout;
    expect(new Set(missing(help.match(/--[a-z-]+/g), "commands"))).toEqual(new Set(["--version"]));
  });
});

import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { expect, it } from "vitest";
import { AGENT_WRITERS } from "../support/agent-logs.js";
import { abreast, BIN, scratch, start } from "../support/cli.js";
import { loop, WRITERS } from "../support/logs.js";

/** A home folder. Each log in it has two responses of its own. */
function homeWith(writers) {
  const { folder, path, write } = scratch();
  for (const [name, writer] of Object.entries(writers)) {
    mkdirSync(dirname(path(name)), { recursive: true });
    write(name, writer(loop("Go.", [[["get_a"]]], name)));
  }
  return { folder, path };
}

const USUAL = {
  ".claude/projects/app/a.jsonl": WRITERS.transcript,
  ".claude/projects/app/a/subagents/agent-b.jsonl": WRITERS.transcript,
  ".codex/sessions/2027/01/01/rollout-a.jsonl": AGENT_WRITERS.codex,
  ".codex/archived_sessions/rollout-b.jsonl": AGENT_WRITERS.codex,
  ".gemini/tmp/app/chats/session-a.jsonl": AGENT_WRITERS.gemini,
  ".pi/agent/sessions/--app--/a.jsonl": AGENT_WRITERS.pi,
  ".copilot/session-state/a/events.jsonl": AGENT_WRITERS.copilot,
};

it("reads the agents' logs in their usual places, and nothing else there, and says which", async () => {
  const { folder, path } = homeWith({
    ...USUAL,
    ".claude/projects/app/a/tool-results/saved.json": WRITERS.har,
    ".gemini/tmp/app/checkpoint.json": WRITERS.messages,
    ".copilot/session-state/a/files/work.jsonl": WRITERS.pairs,
    ".local/share/opencode/opencode.db": () => "SQLite format 3\0",
  });
  const { json } = await abreast("analyze", "--local", "--json", { env: { HOME: folder } });
  expect([json.files.read, json.totals.responses]).toEqual([7, 14]);
  expect(json.files.leftOut).toEqual([
    { place: path(".local/share/opencode/opencode.db"), reason: expect.stringContaining("opencode export") },
  ]);
  const { stdout } = await abreast("analyze", "--local", { env: { HOME: folder } });
  const text = stdout.replace(/\s+/g, " ");
  expect(text).toContain(`2 logs of Claude Code in ${path(".claude/projects")}, 1 log of Codex in`);
  for (const agent of ["Gemini CLI", "pi", "Copilot CLI"]) expect(text).toContain(`1 log of ${agent} in`);
});

it("obeys the agents' own variables, and reads a log that is also named once", async () => {
  const moved = { "c/projects/a.jsonl": WRITERS.transcript, "x/sessions/b.jsonl": AGENT_WRITERS.codex };
  const { folder, path } = homeWith({ ...USUAL, ...moved });
  const env = { HOME: folder, CLAUDE_CONFIG_DIR: path("c"), CODEX_HOME: path("x") };
  const { json } = await abreast("analyze", "--local", path("c/projects/a.jsonl"), "--json", { env });
  expect(json.files.read).toBe(5);
  expect(json.notes.join()).toContain(`1 log of Codex in ${path("x/sessions")}`);
});

it("is the default with no path and no pipe", async () => {
  const { folder } = homeWith(USUAL);
  const options = { env: { HOME: folder }, stdio: ["ignore", "pipe", "pipe"] };
  expect(JSON.parse(execFileSync(process.execPath, [BIN, "analyze", "--json"], options)).files.read).toBe(7);
  const piped = await start(["analyze", "--json"], { cwd: folder, input: WRITERS.pairs(loop("Go.", [])) }).done;
  expect(piped.json.totals.responses).toBe(1);
  expect((await start(["analyze"], { cwd: folder }).done).stderr).toMatch(/stdin is empty.*--local/);
});

it("says where it looked if there are none", async () => {
  const { folder, path } = homeWith({ ".claude/projects/app/notes.md": () => "Notes" });
  const { code, stderr } = await abreast("analyze", "--local", { env: { HOME: folder } });
  expect([code, stderr]).toEqual([2, expect.stringContaining(path(".codex/sessions"))]);
});

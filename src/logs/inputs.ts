import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, sep } from "node:path";
import { fileError, InputError } from "../base/errors.js";
import { listOf, plural } from "../base/format.js";

export const STANDARD_INPUT = "-";
const SKIPPED_FOLDERS = new Set([".git", "node_modules"]);

export interface LogInput {
  name: string;
  /** The user named this file, rather than its folder, so it must be a log. */
  isNamed: boolean;
  /** Its size on disk, or `null` for a pipe. */
  bytes: number | null;
  isStdin?: true;
}

/** Links to folders are not followed, since they can loop. */
function* filesIn(folder: string, realFolder: string): Generator<[identity: string, LogInput]> {
  for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const [name, real] = [join(folder, entry.name), join(realFolder, entry.name)];
    try {
      if (entry.isDirectory() && !SKIPPED_FOLDERS.has(entry.name)) yield* filesIn(name, real);
      else {
        const stats = statSync(name, { throwIfNoEntry: false });
        if (stats?.isFile())
          yield [entry.isSymbolicLink() ? realpathSync(name) : real, { name, isNamed: false, bytes: stats.size }];
      }
    } catch {
      // Reading it will fail for the same reason, and the report then lists it as skipped.
      yield [real, { name, isNamed: false, bytes: 0 }];
    }
  }
}

function inputsAt(path: string): [identity: string, LogInput][] {
  if (path === STANDARD_INPUT) return [[path, { name: "stdin", isNamed: true, bytes: null, isStdin: true }]];
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) return [...filesIn(path, realpathSync(path))];
    const bytes = stats.isFile() ? stats.size : null;
    return [[bytes === null ? path : realpathSync(path), { name: path, isNamed: true, bytes }]];
  } catch (error) {
    throw fileError("read", path, error);
  }
}

/** A folder of which only some files are wanted. */
interface Folder {
  folder: string;
  wants(path: string): boolean;
}

/** Lists each file once, even if several paths lead to it. */
export function inputsOf(paths: readonly (string | Folder)[]): LogInput[] {
  const inputs = new Map<string, LogInput>();
  for (const path of paths) {
    const found =
      typeof path === "string" ? inputsAt(path) : inputsAt(path.folder).filter(([, { name }]) => path.wants(name));
    for (const [identity, input] of found) if (!inputs.has(identity)) inputs.set(identity, input);
  }
  return [...inputs.values()];
}

export type Environment = Record<string, string | undefined>;

interface LocalFolder extends Folder {
  agent: string;
}

/** `logs` matches paths within the folder. The other files there, such as saved results of tools, could pass for logs. */
type AgentFolder = [agent: string, folder: string, logs: RegExp];

const JSON_LINES = /\.jsonl(\.gz|\.zst)?$/;

/** Where coding agents keep their logs. */
function placesIn(env: Environment): AgentFolder[] {
  const home = env.HOME || homedir();
  const codex = env.CODEX_HOME || join(home, ".codex");
  const pi = env.PI_CODING_AGENT_DIR || join(home, ".pi", "agent");
  return [
    ["Claude Code", join(env.CLAUDE_CONFIG_DIR || join(home, ".claude"), "projects"), JSON_LINES],
    ["Codex", join(codex, "sessions"), JSON_LINES],
    ["Codex", join(codex, "archived_sessions"), JSON_LINES],
    ["Gemini CLI", join(env.GEMINI_CLI_HOME || home, ".gemini", "tmp"), /^[^/]+\/chats\/.*\.jsonl?$/],
    ["pi", env.PI_CODING_AGENT_SESSION_DIR || join(pi, "sessions"), JSON_LINES],
    ["Copilot CLI", join(env.COPILOT_HOME || join(home, ".copilot"), "session-state"), /^([^/]+\/)?[^/]+\.jsonl$/],
    // This cannot be read, but the report then says how to export it.
    ["opencode", join(env.XDG_DATA_HOME || join(home, ".local", "share"), "opencode"), /^opencode[^/]*\.db$/],
  ];
}

/** Returns the agents' folders that exist. */
export function localFolders(env: Environment): LocalFolder[] {
  return placesIn(env)
    .filter(([, folder]) => existsSync(folder))
    .map(([agent, folder, logs]) => {
      const start = join(folder, sep);
      const wants = (path: string): boolean =>
        path.startsWith(start) && logs.test(path.slice(start.length).replaceAll(sep, "/"));
      return { agent, folder, wants };
    });
}

export function noLocalLogs(env: Environment): InputError {
  const folders = placesIn(env).map(([, folder]) => folder);
  return new InputError(
    `Found no logs of coding agents in ${listOf(folders, folders.length, "or")}. Name a log, a folder of logs, or - for standard input.`,
  );
}

/** Says which of the folders held the logs that were read. */
export function describeLocalLogs(folders: LocalFolder[], logs: string[]): string | undefined {
  const found = folders.flatMap(({ agent, folder, wants }) => {
    const count = logs.filter(wants).length;
    return count ? `${plural(count, "log")} of ${agent} in ${folder}` : [];
  });
  return found.length ? `Read ${listOf(found, found.length)}.` : undefined;
}

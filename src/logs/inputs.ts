import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileError } from "../base/errors.js";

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
export interface Folder {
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

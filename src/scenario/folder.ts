import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.js";
import { listOf } from "../base/format.js";
import { LIMITS } from "../base/limits.js";

export const MODULE = /\.[cm]?[jt]s$/i;
const DATA = /\.(ya?ml|json)$/i;
/** Loading a module runs it, so only a module whose name says that it is a scenario is loaded from a folder. */
const SCENARIO_MODULE = /(^|\.)scenario\.[cm]?[jt]s$/i;
/** These names usually belong to other files, so such a file counts only if it has the keys of a scenario. */
const OTHER_NAME = /^\.|(\.(d|test|spec|schema|config)|^(package|package-lock|tsconfig))\.\w+$/i;
const EXPORTS_SCENARIO = /defineScenario|export\s+default|export\s+const\s+prompt|module\.exports/;
const SKIPPED_FOLDER = /^(\..*|node_modules)$/;

const NOT_LOADED = "These modules were not loaded, because their names do not end in .scenario.ts or similar";
const SKIPPED = "These files may be scenarios, but hidden files, tests and files in subfolders are skipped";

function mayBeScenario(file: string): boolean {
  if (statSync(file).size > LIMITS.scenarioBytes) return false;
  const text = readFileSync(file, "utf8");
  const hasKeys = (end: string): boolean =>
    ["prompt", "(tools|mcp)"].every((key) => new RegExp(`\\b${key}${end}`, "i").test(text));
  if (MODULE.test(file)) return EXPORTS_SCENARIO.test(text) && (text.includes("defineScenario") || hasKeys("\\b"));
  return DATA.test(file) && hasKeys(`["']?\\s*:`) && !/\.schema\.json$/i.test(file);
}

function* filesIn(folder: string, isTop: boolean): Generator<{ file: string; name: string; isTop: boolean }> {
  for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const { name } = entry;
    const file = join(folder, name);
    if (entry.isDirectory()) yield* SKIPPED_FOLDER.test(name) ? [] : filesIn(file, false);
    else if ((DATA.test(name) || MODULE.test(name)) && statSync(file, { throwIfNoEntry: false })?.isFile())
      yield { file, name, isTop };
  }
}

/** Lists the scenario files in a folder. Any other file that may be a scenario causes a note or an error. */
export function scenarioFilesIn(
  folder: string,
  isNamed: (file: string) => boolean,
  onNote?: (note: string) => void,
): string[] {
  const files: string[] = [];
  const notLoaded: string[] = [];
  const skipped: string[] = [];
  for (const { file, name, isTop } of filesIn(folder, true)) {
    if (isNamed(file)) continue;
    if (!isTop || name.startsWith(".") || (MODULE.test(name) && OTHER_NAME.test(name))) {
      if (SCENARIO_MODULE.test(name) || mayBeScenario(file)) skipped.push(file);
    } else if (DATA.test(name)) {
      if (!OTHER_NAME.test(name) || mayBeScenario(file)) files.push(file);
    } else if (SCENARIO_MODULE.test(name)) files.push(file);
    else if (!mayBeScenario(file)) notLoaded.push(file);
    else {
      throw new InputError(
        `${file} looks like a scenario. Loading a module runs its code, so a module in a folder is loaded only if it is named as a scenario. Rename it to ${name.replace(MODULE, ".scenario$&")}, name it on the command line too, or move it out of ${folder}.`,
      );
    }
  }
  if (notLoaded.length) onNote?.(`${NOT_LOADED}: ${listOf(notLoaded, 20)}.`);
  if (skipped.length) onNote?.(`${SKIPPED}: ${listOf(skipped, 20)}. To include one, name it on the command line.`);
  return files;
}

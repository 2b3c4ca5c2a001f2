import { existsSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { parse } from "yaml";
import { documentOf } from "../base/document.js";
import { tooLarge } from "../base/files.js";
import { LIMITS } from "../base/limits.js";
import { checkMatchers, checkScenario } from "../scenario/check.js";
import { PACKAGE_ROOT } from "../scenario/load.js";
import type { Scenario } from "../scenario/schema.js";
import { type Connector, withServerTools } from "../scenario/servers.js";
import { tasksOf } from "../scenario/tasks.js";

/** The text of a scenario file that `init` or `record` writes. */

const SCHEMA = "scenario.schema.json";

/** The schema's path relative to the file, so that it is the same in every checkout of the user's project. */
function schemaPath(file: string): string {
  const start = resolve(dirname(file));
  const schemaIn = (folder: string): string =>
    join(folder, folder === PACKAGE_ROOT ? "" : "node_modules/abreast", SCHEMA);
  let folder = start;
  while (!existsSync(schemaIn(folder)) && folder !== dirname(folder)) folder = dirname(folder);
  // If the package is not installed yet, point to where it will be.
  if (!existsSync(schemaIn(folder))) folder = relative(".", start).startsWith("..") ? start : resolve(".");
  return relative(start, schemaIn(folder)).replaceAll(sep, "/");
}

export function scenarioText(file: string, yaml: string): string {
  return /\.json$/i.test(file)
    ? `${JSON.stringify({ $schema: schemaPath(file), ...parse(yaml) }, null, 2)}\n`
    : `# yaml-language-server: $schema=${schemaPath(file)}\n${yaml}`;
}

/** Throws whatever `run` would throw on loading this text. `name` stands for the file in the message. */
export async function checkLoadable(text: string, name: string, servers?: Connector, file?: string): Promise<Scenario> {
  if (Buffer.byteLength(text) > LIMITS.scenarioBytes)
    throw tooLarge(name, LIMITS.scenarioBytes, "Give it fewer tools or conversations.");
  const data = parse(text);
  // The server has been listed already, and the variables in its entry need not be set yet.
  const document = servers
    ? await withServerTools(documentOf({ ...data, mcp: { main: { command: "-" } } }, name), servers)
    : documentOf(data, name);
  const scenarios = (tasksOf(document, file)?.documents ?? [document]).map((each) => {
    const scenario = checkScenario(each, "scenario");
    checkMatchers(scenario, each);
    return scenario;
  });
  return scenarios[0] as Scenario;
}

import { constants, copyFileSync, existsSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileError, InputError, messageOf } from "../base/errors.js";
import { replaceFile } from "../base/files.js";
import { loadOneScenario, PACKAGE_ROOT } from "../scenario/load.js";
import type { Scenario } from "../scenario/schema.js";

const SCHEMA = "scenario.schema.json";

/** The schema's path relative to the file, so that it is the same in every checkout of the user's project. */
export function schemaPath(file: string): string {
  const start = resolve(dirname(file));
  const schemaIn = (folder: string): string =>
    join(folder, folder === PACKAGE_ROOT ? "" : "node_modules/abreast", SCHEMA);
  let folder = start;
  while (!existsSync(schemaIn(folder)) && folder !== dirname(folder)) folder = dirname(folder);
  // If the package is not installed yet, point to where it will be.
  if (!existsSync(schemaIn(folder))) folder = relative(".", start).startsWith("..") ? start : resolve(".");
  return relative(start, schemaIn(folder)).replaceAll(sep, "/");
}

export function withSchemaLine(file: string, yaml: string): string {
  return `# yaml-language-server: $schema=${schemaPath(file)}\n${yaml}`;
}

/** Loads the recording that a new one is to replace. Throws if the file holds anything else. */
export async function earlierRecording(file: string): Promise<Scenario | undefined> {
  if (!existsSync(file)) return undefined;
  const refuse = (error?: unknown): never => {
    const why = error ? `\n${messageOf(error)}` : "";
    throw new InputError(
      `${file} exists, and is not a valid recorded scenario. Name another file, or remove it.${why}`,
    );
  };
  const scenario = await loadOneScenario(file).catch(refuse);
  return scenario.recorded ? scenario : refuse();
}

/** Writes a recorded scenario. If the file exists, it returns the name of the copy that it has kept of it. */
export function writeRecording(file: string, yaml: string): string | undefined {
  let number = 1;
  while (existsSync(`${file}.${number}.bak`)) number++;
  const backup = existsSync(file) ? `${file}.${number}.bak` : undefined;
  try {
    if (backup) copyFileSync(file, backup, constants.COPYFILE_EXCL);
  } catch (error) {
    throw fileError("write", backup ?? file, error);
  }
  replaceFile(file, withSchemaLine(file, yaml));
  return backup;
}

import { existsSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { PACKAGE_ROOT } from "../scenario/load.js";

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

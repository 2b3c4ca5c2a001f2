import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Framework } from "./framework.ts";

/** Where install.sh puts each framework, and how to start its agent. */

const HERE = import.meta.dirname;
export const PYTHON = join(HERE, ".venv/bin/python");
export const CLIENT_MODULES = join(HERE, "../clients/node_modules");

export const askPython = (expression: string): string =>
  execFileSync(PYTHON, ["-c", `import importlib.metadata, platform, sysconfig; print(${expression})`], {
    encoding: "utf8",
  }).trim();

function folderOf({ language, package: name, folder = name }: Framework): string {
  if (language === "Python") return join(askPython('sysconfig.get_path("purelib")'), folder);
  return join(language === "JavaScript" ? join(HERE, "node_modules") : CLIENT_MODULES, folder);
}

export const sourceOf = (framework: Framework, file: string): string =>
  readFileSync(join(folderOf(framework), file), "utf8");

export function versionOf(framework: Framework): string {
  if (framework.language === "Python") return askPython(`importlib.metadata.version("${framework.package}")`);
  return JSON.parse(sourceOf(framework, "package.json")).version;
}

export function commandOf({ language, agent }: Framework): string {
  const program = language === "Python" ? `"${PYTHON}"` : agent.endsWith(".sh") ? "sh" : "node";
  return `${program} "${HERE}"/${agent}`;
}

import { existsSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { defaultApi, WIRES } from "../api/index.js";
import { InputError } from "../base/errors.js";
import { createFile, portablePath } from "../base/files.js";
import { shellQuoted } from "../base/format.js";
import { workflowFor } from "../draft/workflow.js";
import { loadOneScenario, stem } from "../scenario/load.js";
import { scriptsOf } from "../scenario/scripts.js";

function repositoryOf(file: string): string {
  for (let folder = dirname(resolve(file)); folder !== dirname(folder); folder = dirname(folder))
    if (existsSync(join(folder, ".git"))) return folder;
  return resolve(".");
}

/** `init --ci`: writes the workflow. `hasAbreast` says whether the project already installs abreast. */
export async function initWorkflow(file: string): Promise<{ path: string; secrets: string[]; hasAbreast: boolean }> {
  const scenario = await loadOneScenario(file);
  const { agent, model } = scenario;
  if (!agent)
    throw new InputError(
      `${file} does not say how to start your app. Add "agent: { command: … }" to it, or run "abreast record --agent COMMAND --out ${shellQuoted(file)}".`,
    );
  const root = repositoryOf(file);
  const fromRoot = (path: string): string => portablePath(root, path) || ".";
  const commands = [agent.command, agent.trigger, agent.reset].join(" ");
  const secrets = [...new Set(Array.from(commands.matchAll(/\$\{([A-Z]\w*)\}/g), ([, name]) => name as string))];
  const folder = fromRoot(agent.cwd ?? ".");
  const text = workflowFor({
    ...{ root, folder, secrets, scenario: fromRoot(file), command: agent.command },
    callsWrites: scriptsOf(scenario).some(({ key }) => key.calls.some(({ tool }) => tool.effect === "write")),
    keyVariable: WIRES[defaultApi(model)].provider.keyVariable,
  });
  const path = relative(".", join(root, ".github/workflows", `abreast-${stem(file)}.yml`));
  if (existsSync(path)) throw new InputError(`${path} exists, and init overwrites nothing. Remove it first.`);
  createFile(path, text);
  const manifests = [".", folder].map((place) => join(root, place, "package.json")).filter(existsSync);
  return { path, secrets, hasAbreast: manifests.some((each) => /"abreast"\s*:/.test(readFileSync(each, "utf8"))) };
}

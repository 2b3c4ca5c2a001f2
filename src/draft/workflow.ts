import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { stringify } from "yaml";
import { shellQuoted } from "../base/format.js";
import { present } from "../base/lists.js";

/** A GitHub Actions workflow that gates a recorded app. */

export interface GatedApp {
  /** The scenario's file and the app's folder, from the root of the repository. */
  scenario: string;
  folder: string;
  root: string;
  command: string;
  callsWrites: boolean;
  /** The variables that its commands take from secrets. */
  secrets: string[];
  /** The variable with the key of its model's provider. */
  keyVariable?: string;
}

/** For each file that shows how a project is installed, the steps that do so. The first that exists counts. */
const NODE_INSTALLS: [file: string, run: string][] = [
  ["pnpm-lock.yaml", "corepack enable && pnpm install --frozen-lockfile"],
  ["yarn.lock", "corepack enable && yarn install"],
  ["package-lock.json", "npm ci"],
  ["package.json", "npm install"],
];
const PYTHON_INSTALLS: [file: string, run: string][] = [
  ["uv.lock", 'pip install uv && uv sync && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"'],
  ["requirements.txt", "pip install -r requirements.txt"],
  ["pyproject.toml", "pip install ."],
];

const expression = (text: string): string => `\${{ ${text} }}`;

/** GitHub would evaluate this in a script, whatever quotes are round it. */
const inScript = (path: string): string => shellQuoted(path).replaceAll("${{", "$''{{");

export function workflowFor({ scenario, folder, root, command, callsWrites, secrets, keyVariable }: GatedApp): string {
  const installs = (choices: [string, string][]): object[] =>
    [...new Set([".", folder])].flatMap((place) => {
      const [, run] = choices.find(([file]) => existsSync(join(root, place, file))) ?? [];
      return run ? { run, "working-directory": place === "." ? undefined : place } : [];
    });
  const python = installs(PYTHON_INSTALLS);
  const usesPython = python.length > 0 || /\b(python3?|uv|uvicorn|pytest)\b/.test(command);
  const home = [".", folder].find((place) => existsSync(join(root, place, "package.json"))) ?? ".";
  const gate = (flags: string, name: string, variables: string[]): object => ({
    env: variables.length
      ? Object.fromEntries(variables.map((each) => [each, expression(`secrets.${each}`)]))
      : undefined,
    run: present([
      `${inScript(posix.join(home, "node_modules/.bin/abreast"))} gate ${inScript(scenario)}`,
      callsWrites && "--allow-writes",
      flags,
      `--annotations --out reports/${name}.md --out reports/${name}.html`,
    ]).join(" "),
  });
  const always = expression("!cancelled()");
  const steps = [
    { uses: "actions/checkout@v4" },
    { uses: "actions/setup-node@v4", with: { "node-version": 24 } },
    ...installs(NODE_INSTALLS),
    ...(usesPython ? [{ uses: "actions/setup-python@v5", with: { "python-version": "3.12" } }, ...python] : []),
    { name: "Gate the app's loop and tools, against the mock", ...gate("", "mock", secrets) },
    keyVariable && {
      name: "Gate the app's own prompt, against the real model",
      if: expression("!cancelled() && inputs.live"),
      ...gate("--live --max-cost 1", "live", [keyVariable, ...secrets]),
    },
    { name: "Write the job summary", if: always, run: 'cat reports/*.md >> "$GITHUB_STEP_SUMMARY"' },
    { uses: "actions/upload-artifact@v4", if: always, with: { name: "abreast", path: "reports/" } },
  ];
  const live = { description: "Also gate the prompt against the real model, for up to $1", type: "boolean" };
  const workflow = {
    name: "Parallel tool calls",
    on: { pull_request: null, workflow_dispatch: { inputs: { live } } },
    permissions: { contents: "read" },
    jobs: { gate: { "runs-on": "ubuntu-latest", "timeout-minutes": 20, steps: present(steps) } },
  };
  const heading =
    "# It needs abreast among the dev dependencies in package.json. The app's tools really run, so give them test data.";
  return `${heading}\n${stringify(workflow, { lineWidth: 0, nullStr: "", aliasDuplicateObjects: false })}`;
}

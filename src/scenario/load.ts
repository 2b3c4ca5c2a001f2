import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Api, defaultApi } from "../api/index.js";
import { documentOf, invalidDocument, readDocument, type SourceDocument } from "../base/document.js";
import { InputError, messageOf } from "../base/errors.js";
import { readText, withPlainLineEnds } from "../base/files.js";
import { listOf, quote, shellQuoted, suggest } from "../base/format.js";
import { withoutUndefined } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd, groupBy, present } from "../base/lists.js";
import { checkMatchers, checkScenario, settingsOf } from "./check.js";
import type { Scenario, Tool, Variant, WrittenScenario } from "./schema.js";
import { type Connector, hasServers, withServerTools } from "./servers.js";
import { DEFAULT_VARIANT, type Setup } from "./setup.js";
import { tasksOf } from "./tasks.js";

const MODULE = /\.[cm]?[jt]s$/i;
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

function* filesInFolder(folder: string, isTop: boolean): Generator<{ file: string; name: string; isTop: boolean }> {
  for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const { name } = entry;
    const file = join(folder, name);
    if (entry.isDirectory()) yield* SKIPPED_FOLDER.test(name) ? [] : filesInFolder(file, false);
    else if ((DATA.test(name) || MODULE.test(name)) && statSync(file, { throwIfNoEntry: false })?.isFile())
      yield { file, name, isTop };
  }
}

/** Lists the scenario files in a folder. Any other file that may be a scenario causes a note or an error. */
function scenarioFilesIn(
  folder: string,
  isNamed: (file: string) => boolean,
  onNote?: (note: string) => void,
): string[] {
  const files: string[] = [];
  const notLoaded: string[] = [];
  const skipped: string[] = [];
  for (const { file, name, isTop } of filesInFolder(folder, true)) {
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

/** A file, a folder, the name of a bundled scenario, or the scenario itself. */
export type ScenarioSource = string | WrittenScenario;

export interface LoadedScenario {
  scenario: Scenario;
  document: SourceDocument;
  file?: string;
  /** The files that its system prompts and its task were read from. */
  systemFiles: string[];
  /** The folder or the scenario with `tasks` that it is part of. */
  suite?: { name: string; hasTasks: boolean };
}

// Both the source files and the bundles are two folders below the package's root.
export const PACKAGE_ROOT = join(dirname(fileURLToPath(import.meta.url)), "..", "..");
const BUNDLED = join(PACKAGE_ROOT, "scenarios");

export function stem(file: string): string {
  return basename(file, extname(file));
}

export function bundledScenarioFiles(): string[] {
  return scenarioFilesIn(BUNDLED, () => false).sort((a, b) => (stem(a) < stem(b) ? -1 : 1));
}

export const bundledSuiteFiles = (): string[] => scenarioFilesIn(join(PACKAGE_ROOT, "suites"), () => false);

function filesOf(source: string, all: readonly ScenarioSource[], onNote?: (note: string) => void): string[] {
  const stats = existsSync(source) ? statSync(source) : undefined;
  if (stats?.isFile() && /\.(csv|tsv|jsonl)$/i.test(source))
    throw new InputError(
      `${source} is not a scenario. If it holds tasks or a log, write one with: abreast init --from ${shellQuoted(source)}`,
    );
  if (stats && !stats.isDirectory()) return [source];
  const named = new Set(all.flatMap((other) => (typeof other === "string" ? resolve(other) : [])));
  const inFolder = stats ? scenarioFilesIn(source, (file) => named.has(resolve(file)), onNote) : [];
  if (inFolder.length || (stats && [...named].some((file) => dirname(file) === resolve(source)))) return inFolder;
  const bundled = [...bundledScenarioFiles(), ...bundledSuiteFiles()];
  const match = bundled.find((file) => stem(file) === source.trim().toLowerCase());
  if (match) return [match];
  if (stats)
    throw new InputError(`${source} holds no scenario. Add a .yaml, .json, .scenario.ts or .scenario.js file to it.`);
  const advice = suggest(source, bundled.map(stem), "Bundled scenarios");
  throw new InputError(`${quote(source)} is not a file, a folder or a bundled scenario. ${advice}`);
}

async function importModule(file: string): Promise<SourceDocument> {
  const { createJiti } = await import("jiti");
  try {
    const jiti = createJiti(import.meta.url, { fsCache: false, moduleCache: false, interopDefault: false });
    const module = await jiti.import<{ default?: unknown; prompt?: unknown }>(resolve(file));
    const data = module.default ?? (module.prompt === undefined ? undefined : { ...module });
    if (data === undefined) throw new Error('it exports no scenario. Add "export default { prompt, tools }"');
    return documentOf(data, file);
  } catch (error) {
    throw new InputError(`Cannot load ${file}: ${messageOf(error).split("\nRequire stack")[0]}`);
  }
}

/** Reads a system prompt from a file, or the bundled one of that name. */
export function readSystemPrompt(source: string, folder = "."): string {
  const own = folder === "." ? source : resolve(folder, source);
  const bundled = join(BUNDLED, "system", `${basename(source).toLowerCase()}.md`);
  const file = !existsSync(own) && source === basename(source) && existsSync(bundled) ? bundled : own;
  const text = readText(file, LIMITS.scenarioBytes);
  if (text.includes("\0")) throw new InputError(`${file} is not UTF-8 text. Save it as UTF-8.`);
  return withPlainLineEnds(text).trim();
}

/** Gives several scenarios if it has `tasks`. */
async function scenariosFrom(
  written: SourceDocument,
  onNote?: (note: string) => void,
  servers?: Connector,
  file?: string,
): Promise<LoadedScenario[]> {
  const document = hasServers(written) ? await withServerTools(written, servers, file) : written;
  const tasks = tasksOf(document, file, onNote);
  const loaded = (tasks?.documents ?? [document]).map((each) => scenarioFrom(each, onNote, file));
  const declared = new Set(loaded.flatMap(({ scenario }) => scenario.tools.map(({ name }) => name)));
  for (const [variant, { tools = {} }] of Object.entries(loaded[0]?.scenario.variants ?? {})) {
    const unknown = Object.keys(tools).find((name) => !declared.has(name));
    const text = unknown && `is not declared. ${suggest(unknown, [...declared], "Declared tools")}`;
    if (text) throw invalidDocument(document, [{ path: ["variants", variant, "tools", unknown], text }]);
  }
  if (!tasks) return loaded;
  const suite = { name: String((document.data as Partial<Scenario>).name ?? stem(file ?? "suite")), hasTasks: true };
  return loaded.map((each) => ({ ...each, suite, systemFiles: present([...each.systemFiles, tasks.file]) }));
}

function scenarioFrom(document: SourceDocument, onNote?: (note: string) => void, file?: string): LoadedScenario {
  const scenario = checkScenario(document, file ? stem(file) : "scenario", onNote);
  checkMatchers(scenario, document);
  if (scenario.agent) scenario.agent.cwd = resolve(dirname(file ?? "./-"), scenario.agent.cwd ?? ".");
  const systemFiles: string[] = [];
  for (const [path, settings] of settingsOf(scenario)) {
    if (settings.system_file === undefined) continue;
    try {
      settings.system = readSystemPrompt(settings.system_file, file && dirname(file));
    } catch (error) {
      const text = `is ${quote(settings.system_file)}. ${messageOf(error)}`;
      throw invalidDocument(document, [{ path: [...path, "system_file"], text }]);
    }
    systemFiles.push(resolve(dirname(file ?? "."), settings.system_file));
    delete settings.system_file;
  }
  return { scenario, document, file, systemFiles };
}

export async function loadScenarios(
  sources: readonly ScenarioSource[],
  onNote?: (note: string) => void,
  servers?: Connector,
): Promise<LoadedScenario[]> {
  const parts: LoadedScenario[][] = [];
  const seen = new Set<string>();
  for (const source of sources) {
    if (typeof source !== "string") parts.push(await scenariosFrom(documentOf(source, "scenario"), onNote, servers));
    const files = typeof source === "string" ? filesOf(source, sources, onNote) : [];
    const suite = files.length > 1 ? { name: basename(resolve(String(source))), hasTasks: false } : undefined;
    for (const file of files.filter((each) => !seen.has(resolve(each)))) {
      seen.add(resolve(file));
      const document = MODULE.test(file) ? await importModule(file) : readDocument(file);
      parts.push((await scenariosFrom(document, onNote, servers, file)).map((each) => ({ suite, ...each })));
    }
  }
  const loaded = parts.flat();
  for (const [first, second] of groupBy(loaded, ({ scenario }) => scenario.name)) {
    if (!second) continue;
    const text = `is ${quote(first.scenario.name)}, which ${first.document.locate(["name"])} also uses. Rename one.`;
    throw invalidDocument(second.document, [{ path: ["name"], text }]);
  }
  return loaded;
}

/** Loads a source that must hold exactly one scenario. */
export async function loadOneScenario(
  source: ScenarioSource,
  servers?: Connector,
  onNote?: (note: string) => void,
): Promise<Scenario> {
  const [first, ...others] = await loadScenarios([source], onNote, servers);
  if (!first || others.length) throw new InputError(`${quote(source)} holds several scenarios. Name one file.`);
  return first.scenario;
}

export interface MatrixOptions {
  /** Models to run, in place of each scenario's own. NAME@URL puts one on a server of its own. */
  models?: string[];
  /** System prompts, each of which makes a variant: a file, `mild`, `strong`, `own`, or several joined with `+`. */
  systems?: string[];
  /** Which of the scenarios' variants to run. Default: all. */
  variants?: string[];
  /** Default: from the model's name. */
  api?: Api;
  baseUrl?: string;
}

export function checkVariantNames(loaded: LoadedScenario[], wanted: string[] = []): void {
  const known = new Set(loaded.flatMap(({ scenario }) => Object.keys(scenario.variants ?? {})));
  for (const name of wanted) {
    if (known.has(name) || name === DEFAULT_VARIANT) continue;
    throw new InputError(`--variant ${quote(name)} is not in any scenario. ${suggest(name, [...known], "Variants")}`);
  }
}

function chosenVariants(scenario: Scenario, wanted: string[] = []): [string, Variant][] {
  const declared = Object.entries(scenario.variants ?? {});
  const all = new Map<string, Variant>([[DEFAULT_VARIANT, {}], ...declared]);
  const chosen = wanted.length ? [...all].filter(([name]) => wanted.includes(name)) : declared;
  return chosen.length ? chosen : [[DEFAULT_VARIANT, {}]];
}

/** In a `--system` value, this word means the scenario's own system prompt. */
const OWN_SYSTEM = "own";

/** `parts` are the texts to join. A `null` part is the scenario's own system prompt. */
type SystemChoice = { name: string; parts: (string | null)[] };

/** Each value is a file or a bundled name, or several of them joined with "+". */
function systemChoices(given: string[]): SystemChoice[] {
  const partsOf = (text: string): string[] => (existsSync(text) ? [text] : text.split("+"));
  const nameOf = (text: string): string => partsOf(text).map(stem).join("+");
  if (!given.length) return [{ name: "", parts: [null] }];
  const isClashing = new Set(given.map(nameOf)).size < given.length;
  return given.map((text) => {
    try {
      const parts = partsOf(text).map((part) => (part === OWN_SYSTEM ? null : readSystemPrompt(part)));
      return { name: isClashing ? text : nameOf(text), parts };
    } catch (error) {
      throw new InputError(`${messageOf(error)} --system takes a file, mild, strong or own, or several joined with +.`);
    }
  });
}

const knownSystems = new WeakMap<MatrixOptions, SystemChoice[]>();

/** `label` tells apart the servers that have a model of the same name. */
export function modelChoices(given: string[]): { name?: string; baseUrl?: string; label?: string }[] {
  const parts = given.map((text) => text.split(/@(?=https?:\/\/)/i));
  const choices = parts.map(([name, url]) => {
    const isShared = parts.filter(([other]) => other === name).length > 1;
    return { name, baseUrl: url?.replace(/\/+$/, ""), label: isShared ? url?.replace(/^\w+:\/\//, "") : undefined };
  });
  return choices.length ? choices : [{}];
}

/**
 * Lists the set-ups that the options ask for. `declaredAs` is the variant's name in the scenario. With `editsRequests`,
 * the chosen model and prompt are put into an app's own requests.
 */
export function expandMatrix(
  scenario: Scenario,
  options: MatrixOptions,
  mayNeedPeer: boolean,
  editsRequests = false,
): { setup: Setup; declaredAs: string }[] {
  const { variants: _, agent: __, ...base } = scenario;
  const systems = getOrAdd(knownSystems, options, () => systemChoices([...new Set(options.systems)]));
  const models = modelChoices([...new Set(options.models)]);
  return models.flatMap(({ name: chosenModel, baseUrl, label }) =>
    chosenVariants(scenario, options.variants).flatMap(([declaredAs, variant]) =>
      systems.map(({ name: systemName, parts }) => {
        const model = chosenModel ?? variant.model ?? base.model;
        const own = variant.system ?? base.system;
        const system = editsRequests ? own : present(parts.map((part) => part ?? own)).join("\n\n");
        const edits = withoutUndefined({ model: chosenModel, system: parts.some(Boolean) ? parts : undefined });
        const described = (tool: Tool): Tool => ({
          ...tool,
          description: variant.tools?.[tool.name] ?? tool.description,
        });
        const tools = variant.tools ? base.tools.map(described) : base.tools;
        const merged = {
          ...base,
          ...variant,
          tools,
          system,
          model,
          mock: { ...base.mock, ...variant.mock },
        } as Scenario;
        if (!merged.system) delete merged.system;
        const name = present([declaredAs !== DEFAULT_VARIANT && declaredAs, systemName, label]).join("+");
        const setup = {
          scenario: merged,
          variant: name || DEFAULT_VARIANT,
          api: options.api ?? defaultApi(model, baseUrl ?? options.baseUrl, mayNeedPeer),
          ...(baseUrl && { baseUrl }),
          ...(editsRequests && Object.keys(edits).length > 0 && { edits }),
        };
        return { setup, declaredAs };
      }),
    ),
  );
}

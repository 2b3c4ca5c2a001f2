import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, extname, join, resolve } from "node:path";
import { parse } from "yaml";
import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import { documentOf } from "../base/document.js";
import { fileError, InputError } from "../base/errors.js";
import { tooLarge } from "../base/files.js";
import { LIMITS } from "../base/limits.js";
import { type Drafts, draftsFrom } from "../init/drafts.js";
import { STARTER } from "../init/starter.js";
import { checkScenario } from "../scenario/check.js";
import { stem } from "../scenario/load.js";
import { schemaPath, withSchemaLine } from "./scenario-file.js";

export interface InitOptions extends StatedEffects {
  from?: string;
  /** A scenario file, or a folder for one or several. */
  path?: string;
  answers?: string;
  conversation?: string;
}

export interface Written extends Omit<Drafts, "drafts"> {
  files: string[];
  /** The only file, or the folder if there are several files. */
  path: string;
}

const DEFAULT_FILE = "scenario.yaml";

function filesFor({ drafts }: Drafts, { path, from = "" }: InitOptions): Pick<Written, "files" | "path"> {
  const target = path ?? (drafts.length > 1 ? `${stem(resolve(from))}-scenarios/` : DEFAULT_FILE);
  const isFolder = existsSync(target) ? statSync(target).isDirectory() : !extname(target) || /[/\\]$/.test(target);
  if (isFolder) {
    const files = drafts.map(({ name }) => join(target, name ? `${name}.yaml` : DEFAULT_FILE));
    return { files, path: files.length > 1 ? target : (files[0] as string) };
  }
  if (drafts.length > 1)
    throw new InputError(`${from} makes ${drafts.length} scenarios, but ${target} is one file. Name a folder.`);
  if (!/\.(ya?ml|json)$/i.test(target))
    throw new InputError(`Cannot write ${target}: a scenario file ends in .yaml or .json. Name one, or a folder.`);
  return { files: [target], path: target };
}

/** Checks the scenario as `run` will, so that init never writes one that cannot run. */
function textFor(file: string, yaml: string, from: string | undefined): string {
  const data = parse(yaml);
  checkScenario(documentOf(data, `The scenario made from ${from}`), stem(file));
  const text = /\.json$/i.test(file)
    ? `${JSON.stringify({ $schema: schemaPath(file), ...data }, null, 2)}\n`
    : withSchemaLine(file, yaml);
  if (Buffer.byteLength(text) > LIMITS.scenarioBytes)
    throw tooLarge(`The scenario made from ${from}`, LIMITS.scenarioBytes, "Give it fewer tools.");
  return text;
}

/** `init`: writes scenarios, or nothing at all if one of their files exists. */
export async function initScenarios(options: InitOptions): Promise<Written> {
  const { from } = options;
  const source: Drafts = from
    ? await draftsFrom(from, { ...options, guessEffect: effectGuesser(options) })
    : { kind: "starter", drafts: [STARTER] };
  const { files, path } = filesFor(source, options);
  const taken = files.find((file) => existsSync(file));
  if (taken) throw new InputError(`${taken} exists, and init overwrites nothing. Name another path, or remove it.`);
  const duplicate = files.find((file, index) => files.indexOf(file) < index);
  if (duplicate) throw new InputError(`${from} has two cases with the id ${stem(duplicate)}. Rename one.`);
  const texts = source.drafts.map(({ yaml }, index) => textFor(files[index] as string, yaml, from));
  for (const [index, file] of files.entries()) {
    try {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, texts[index] as string, { flag: "wx" });
    } catch (error) {
      throw fileError("write", file, error);
    }
  }
  return { kind: source.kind, skipped: source.skipped, files, path };
}

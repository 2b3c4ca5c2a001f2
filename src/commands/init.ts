import { existsSync, statSync } from "node:fs";
import { dirname, extname, join, resolve } from "node:path";
import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import { InputError } from "../base/errors.js";
import { createFile } from "../base/files.js";
import { STARTER } from "../draft/draft.js";
import { type Drafts, draftsFrom } from "../draft/from-file.js";
import { draftFromServer } from "../draft/from-tools.js";
import { toolsOf } from "../measure/mcp/servers.js";
import { targetOf } from "../measure/mcp/target.js";
import { stem } from "../scenario/load.js";
import type { Connector } from "../scenario/servers.js";
import { checkLoadable, scenarioText } from "./scenario-file.js";

export interface InitOptions extends StatedEffects {
  from?: string;
  /** The command or URL of an MCP server, and headers for a URL. */
  mcp?: string;
  header?: string[];
  signal?: AbortSignal;
  /** A scenario file, or a folder for one or several. */
  path?: string;
  answers?: string;
  conversation?: string;
}

/** `unset` names the variables that stand for credentials in the scenario, and that the user has still to set. */
type DraftSource = Drafts & { servers?: Connector; unset?: string[] };

export interface Written extends Omit<DraftSource, "drafts" | "servers"> {
  files: string[];
  /** The only file, or the folder if there are several files. */
  path: string;
}

const DEFAULT_FILE = "scenario.yaml";

const isFolder = (path: string): boolean =>
  existsSync(path) ? statSync(path).isDirectory() : !extname(path) || /[/\\]$/.test(path);
const folderOf = (path = DEFAULT_FILE): string => (isFolder(path) ? path : dirname(path));

function filesFor({ drafts }: Drafts, { path, from = "" }: InitOptions): Pick<Written, "files" | "path"> {
  const target = path ?? (drafts.length > 1 ? `${stem(resolve(from))}-scenarios/` : DEFAULT_FILE);
  if (isFolder(target)) {
    const files = drafts.map(({ name }) => join(target, name ? `${name}.yaml` : DEFAULT_FILE));
    return { files, path: files.length > 1 ? target : (files[0] as string) };
  }
  if (drafts.length > 1)
    throw new InputError(`${from} makes ${drafts.length} scenarios, but ${target} is one file. Name a folder.`);
  if (!/\.(ya?ml|json)$/i.test(target))
    throw new InputError(`Cannot write ${target}: a scenario file ends in .yaml or .json. Name one, or a folder.`);
  return { files: [target], path: target };
}

/** Lists a server's tools, and calls none of them. */
async function sourceFromServer({ mcp = "", header, signal, ...effects }: InitOptions): Promise<DraftSource> {
  const { withConnection } = await import("../measure/mcp/connection.js");
  const target = targetOf(mcp, header);
  return withConnection(target, { signal }, (connection) => {
    const { draft, unset } = draftFromServer(target, connection.tools, effectGuesser(effects));
    return { kind: "server", drafts: [draft], unset, servers: { connect: async () => toolsOf(connection) } };
  });
}

/** `init`: writes scenarios, or nothing at all if one of their files exists. */
export async function initScenarios(options: InitOptions): Promise<Written> {
  const from = options.mcp ? "the MCP server" : options.from;
  const source: DraftSource = options.mcp
    ? await sourceFromServer(options)
    : from
      ? await draftsFrom(from, { ...options, folder: folderOf(options.path), guessEffect: effectGuesser(options) })
      : { kind: "starter", drafts: [STARTER] };
  const { files, path } = filesFor(source, options);
  const taken = files.find((file) => existsSync(file));
  if (taken) throw new InputError(`${taken} exists, and init overwrites nothing. Name another path, or remove it.`);
  const duplicate = files.find((file, index) => files.indexOf(file) < index);
  if (duplicate) throw new InputError(`${from} has two cases with the id ${stem(duplicate)}. Rename one.`);
  const texts = source.drafts.map(({ yaml }, index) => scenarioText(files[index] as string, yaml));
  for (const text of texts) await checkLoadable(text, `The scenario made from ${from}`, source.servers, path);
  for (const [index, file] of files.entries()) createFile(file, texts[index] as string);
  return { kind: source.kind, skipped: source.skipped, unset: source.unset, files, path };
}

import { InputError } from "../base/errors.js";
import { Secrets } from "../base/secrets.js";

/** How to reach an MCP server. Any part of it may hold a credential, so none is ever shown or saved. */
export type Target = ProcessTarget | { url: string; headers: Record<string, string> };

export interface ProcessTarget {
  /** A program if there are `args`, and otherwise a line for the shell. */
  command: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
}

function parseHeader(text: string): [string, string] {
  const [, name, value] = /^\s*([\w!#$%&'*+.^`|~-]+)\s*:(.*)$/.exec(text) ?? [];
  if (!name || !value?.trim()) throw new InputError('A --header lacks a name or a value. Give it as "Name: value".');
  return [name, value.trim()];
}

/** Reads `--mcp` and `--header`. */
export function targetOf(commandOrUrl: string, headers: readonly string[] = []): Target {
  const text = commandOrUrl.trim();
  if (/^https?:\/\//i.test(text)) {
    if (!URL.canParse(text))
      throw new InputError("--mcp is not a valid URL. Give one such as http://localhost:3000/mcp.");
    return { url: text, headers: Object.fromEntries(headers.map(parseHeader)) };
  }
  if (!text) throw new InputError("--mcp is empty. Give the server's command or URL.");
  if (headers.length) throw new InputError("--header is for a URL, and --mcp is a command. Leave out --header.");
  return { command: text };
}

/** Splits a shell line into words. Returns `null` if it has anything that only a shell can read. */
export function shellWords(line: string): string[] | null {
  const word = /(?:[^\s"'\\$`|&;<>()*?[\]{}~#]|'[^']*'|"[^"\\$`]*")+/g;
  if (line.includes("\n") || line.replace(word, "").trim()) return null;
  return (line.match(word) ?? []).map((each) => each.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
}

const CREDENTIAL_NAME = /(key|token|secret|password|passwd|auth|authorization|credentials?|\bpat|_pat|\bsig)$/i;
const PUBLIC_HEADER = /^(accept|content-|user-agent|origin|host)/i;

/** The values that are probably credentials: headers, and variables, flags and parameters with such a name. */
function credentialsOf(target: Target): string[] {
  const named = (pairs: Iterable<string[]>): string[] =>
    [...pairs].flatMap(([name = "", value]) => (value && CREDENTIAL_NAME.test(name) ? value : []));
  if ("url" in target) {
    const { searchParams, password } = new URL(target.url);
    const headers = Object.entries(target.headers).flatMap(([name, value]) => (PUBLIC_HEADER.test(name) ? [] : value));
    const encoded = [...target.url.matchAll(/[?&]([^=&]+)=([^&#]+)/g)].map((match) => match.slice(1));
    return [password, ...headers, ...named(searchParams), ...named(encoded)];
  }
  const line = [target.command, ...(target.args ?? [])].join(" ");
  const pairs = [
    /([\w-]+)=["']?([^\s"'&]+)/g,
    /(?<!\S)(-[\w-]+) +["']?(?!-)([^\s"']+)/g,
    /([\w-]+): *(?:Bearer |Basic )?([^\s"']+)/g,
  ];
  const inLine = pairs.flatMap((pattern) => [...line.matchAll(pattern)].map((match) => match.slice(1)));
  return named([...inLine, ...Object.entries(target.env ?? {})]).filter((value) => !value.startsWith("$"));
}

/** Knows the credentials of a target and of this process, and any `more` values. */
export function secretsOf(target: Target, more: string[] = []): Secrets {
  const values = [...credentialsOf(target), ...more];
  return new Secrets().learn(Object.entries(process.env)).learn(values.map((value) => ["secret", value]));
}

import querystring from "node:querystring";
import { InputError } from "../../base/errors.js";

/** How to reach an MCP server. Any part of it may hold a credential, so none is ever shown or saved. */
export type Target = ProcessTarget | UrlTarget;

interface UrlTarget {
  url: string;
  headers: Record<string, string>;
}

export interface ProcessTarget {
  /** A program if there are `args`, and otherwise a line for the shell. */
  command: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
}

function parseHeaderFlag(text: string): [string, string] {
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
    return { url: text, headers: Object.fromEntries(headers.map(parseHeaderFlag)) };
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

/** The URL and headers to send. A login in the URL is moved to a header, because fetch refuses it there. */
export function requestFor(target: UrlTarget): { url: URL; headers: Headers } {
  const [url, headers] = [new URL(target.url), new Headers(target.headers)];
  if ((url.username || url.password) && !headers.has("authorization")) {
    const login = querystring.unescape(`${url.username}:${url.password}`);
    headers.set("authorization", `Basic ${Buffer.from(login).toString("base64")}`);
  }
  url.username = url.password = "";
  return { url, headers };
}

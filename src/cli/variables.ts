import { printable } from "../report/text.js";

export const shellQuoted = (value: string): string =>
  /^[\w:/.-]+$/.test(value) ? value : `'${printable(value).replaceAll("'", "'\\''")}'`;

/** The shell commands that set the variables. */
export function exportLines(env: Record<string, string>): string {
  return Object.entries(env)
    .map(([name, value]) => `export ${name}=${shellQuoted(value)}`)
    .join("\n");
}

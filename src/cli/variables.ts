import { shellQuoted } from "../base/format.js";
import { printable } from "../report/text.js";

/** The shell commands that set the variables. */
export function exportLines(env: Record<string, string>): string {
  return Object.entries(env)
    .map(([name, value]) => `export ${name}=${shellQuoted(printable(value))}`)
    .join("\n");
}

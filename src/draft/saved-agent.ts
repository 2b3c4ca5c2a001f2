import { dirname } from "node:path";
import { portablePath } from "../base/files.js";
import type { Secrets } from "../base/secrets.js";
import type { AgentCommand } from "../measure/agent/launchers.js";
import type { ScenarioInput } from "../scenario/schema.js";

const MARK = "\0";

/** How a scenario in `file` starts the app. A variable takes the place of each secret, and `unset` names those. */
export function savedAgent(
  { command, server, reset, cwd = "." }: AgentCommand,
  file: string,
  secrets: Secrets,
): { agent: ScenarioInput["agent"]; unset: string[] } {
  const unset = new Set<string>();
  const cleaned = (text: string): string => {
    const found: string[] = [];
    const marked = secrets.redact(text, (secret) => `${MARK}${found.push(secret) - 1}${MARK}`);
    return marked.replace(/\0(\d+)\0/g, (_, number, offset) => {
      const before = marked.slice(0, offset);
      const holder = Object.keys(process.env).find((name) => process.env[name] === found[number]);
      const name = holder ?? /\b([A-Z][A-Z\d_]*)=["']?$/.exec(before)?.[1] ?? `APP_SECRET_${unset.size + 1}`;
      if (!holder) unset.add(name);
      // A shell expands nothing between single quotes.
      const isQuoted = /'[^']*$/.test(before.replace(/"[^"]*"|'[^']*'/g, ""));
      return isQuoted ? `'"\${${name}}"'` : `\${${name}}`;
    });
  };
  const agent = {
    command: cleaned(command),
    ready: server && cleaned(server.ready),
    trigger: server && cleaned(server.trigger),
    reset: reset && cleaned(reset),
    cwd: portablePath(dirname(file), cwd) || undefined,
  };
  return { agent, unset: [...unset] };
}

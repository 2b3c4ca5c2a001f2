import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseEnv } from "node:util";
import type { Secrets } from "../base/secrets.js";
import { PROVIDERS } from "./providers.js";

/** Finds the settings and credentials that a program started from here could read. */

export type Variables = Record<string, string | undefined>;

/** Such as .env, .env.local and prod.env. An example holds only placeholders. */
const VARIABLES_FILE = /^(?!.*(example|sample|template))(\.env(rc|\..+)?|.+\.env|\.dev\.vars)$/;

/** Most of these files do not exist, and a program cannot read one that abreast cannot. A named pipe would block. */
function textIfFile(path: string): string {
  try {
    return statSync(path).isFile() ? readFileSync(path, "utf8") : "";
  } catch {
    return "";
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/** The variables that an app has once it has loaded its .env files, which do not override the environment. */
export function appVariables(): Variables {
  return { ...parseEnv(textIfFile(".env")), ...parseEnv(textIfFile(".env.local")), ...process.env };
}

/** Python's dotenv searches upwards, and an app's command may begin by changing to a subfolder. */
function variablesFiles(): string[] {
  const folders = [...namesIn("."), process.cwd()];
  for (let folder = process.cwd(); folder !== dirname(folder); folder = dirname(folder)) folders.push(dirname(folder));
  return folders.flatMap((folder) =>
    namesIn(folder).flatMap((name) => (VARIABLES_FILE.test(name) ? join(folder, name) : [])),
  );
}

/** Teaches `secrets` those credentials, so that they can be redacted. A `command` may set variables of its own. */
export function learnCredentials(secrets: Secrets, command = ""): Secrets {
  for (const file of PROVIDERS.flatMap((provider) => provider.credentialFiles?.() ?? []))
    secrets.learnIn(textIfFile(file));
  for (const file of variablesFiles()) secrets.learnPrivate(Object.entries(parseEnv(textIfFile(file))));
  secrets.learnIn(command);
  return secrets.learn(Object.entries(process.env));
}

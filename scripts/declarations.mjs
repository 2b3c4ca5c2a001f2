// Writes dist/types, and keeps only the declarations that the entry points reach. The rest import packages that are
// bundled, and that a user therefore does not have.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";

const TYPES = resolve("dist/types");
const tsc = (...args) =>
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...args], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });

rmSync(TYPES, { recursive: true, force: true });
try {
  tsc("--declaration", "--emitDeclarationOnly");
} catch (error) {
  console.error(error.stdout);
  process.exit(1);
}

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
const entries = Object.values(exports).flatMap(({ types }) => types ?? []);
const listed = tsc("--ignoreConfig", "--listFilesOnly", "--module", "nodenext", ...entries);
const reached = new Set(listed.split(/\r?\n/).map((path) => resolve(path)));
for (const name of readdirSync(TYPES, { recursive: true })) {
  const path = join(TYPES, name);
  if (path.endsWith(".d.ts") && !reached.has(path)) rmSync(path);
}

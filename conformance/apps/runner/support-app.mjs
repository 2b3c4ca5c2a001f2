// Puts the shared support app in a temporary folder, where its packages resolve.
import { mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const WRITES = JSON.stringify(["issue_refund", "send_email"]);
const AFTER_TOOLS = "export async function turn(";
const SLEEP = 'import { setTimeout as sleep } from "node:timers/promises";';

const MEND = `let lastWrite = Promise.resolve();
for (const name of ${WRITES}) {
  const { execute } = tools[name];
  tools[name].execute = (...args) => (lastWrite = lastWrite.then(() => execute(...args)));
}
`;

// The sleep is logged and not the call, because a call also spans its wait for a lock.
const loggedSleep = (packages) => `import { AsyncLocalStorage } from "node:async_hooks";
import { work } from "${pathToFileURL(join(packages, "tool-log.ts"))}";
const running = new AsyncLocalStorage();
const sleep = (ms, value) => work(...running.getStore(), ms).then(() => value);`;

const NAME_TOOLS = `for (const [agent, set] of Object.entries({ support: tools, research: kb }))
  for (const [name, { execute }] of Object.entries(set))
    set[name].execute = (...args) => running.run([agent, name, ${WRITES}.includes(name) ? "write" : "read"], execute, ...args);
`;

function replace(source, old, text) {
  if (!source.includes(old)) throw new Error(`support.mjs no longer has ${old} Update ${import.meta.filename}.`);
  return source.replace(old, () => text);
}

/** With neither `isMended` nor `isLogged`, the files are the app's own, byte for byte. */
export function supportFolder(from, packages, { scratch, isMended, isLogged }) {
  const folder = mkdtempSync(join(scratch, "support-"));
  symlinkSync(join(packages, "node_modules"), join(folder, "node_modules"));
  for (const name of ["server.mjs", "server.test.mjs"])
    writeFileSync(join(folder, name), readFileSync(join(from, name)));
  let source = readFileSync(join(from, "support.mjs"), "utf8");
  if (isLogged) source = replace(replace(source, SLEEP, loggedSleep(packages)), AFTER_TOOLS, NAME_TOOLS + AFTER_TOOLS);
  if (isMended) source = replace(source, AFTER_TOOLS, MEND + AFTER_TOOLS);
  writeFileSync(join(folder, "support.mjs"), source);
  return folder;
}

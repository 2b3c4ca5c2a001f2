// Starts the apps and abreast.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const HANG_MS = 900_000;
const START_MS = 60_000;

function start(file, args, options) {
  const child = spawn(file, args, { ...options, stdio: ["ignore", "pipe", "pipe"], timeout: HANG_MS });
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { child, ended: ended.then(([stdout, stderr, [code, signal]]) => ({ stdout, stderr, code: code ?? signal })) };
}

export const run = (file, args, options) => start(file, args, options).ended;

const isReady = (url) =>
  fetch(url).then(
    ({ ok }) => ok,
    () => false,
  );

/** Runs an app once, without abreast. A server is started, sent one request and stopped. */
export async function runApp({ command, server }, options) {
  const { child, ended } = start("sh", ["-c", `exec ${command}`], options);
  if (!server) return ended;
  const deadline = Date.now() + START_MS;
  while (child.exitCode === null && Date.now() < deadline && !(await isReady(server.ready))) await sleep(100);
  const asked = await run("sh", ["-c", server.trigger], options);
  child.kill();
  return { ...asked, stderr: (await ended).stderr + asked.stderr };
}

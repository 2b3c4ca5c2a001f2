import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { BIN, temporary } from "../bench/support/measure.mjs";

/** The arguments of `unshare` that go before a command. */
export const ONLY_LOOPBACK = ["-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];

/** Returns the JSON of an abreast command that is run with an empty home folder and no network but loopback. */
export function isolated(args, programs, variables = {}) {
  const home = temporary("home");
  mkdirSync(home, { recursive: true });
  const PATH = [programs, dirname(process.execPath), "/usr/bin:/bin:/usr/sbin:/sbin"].join(":");
  const options = { env: { HOME: home, TMPDIR: home, PATH, ...variables }, cwd: home };
  return new Promise((resolve, reject) => {
    // A check that fails still has a result.
    execFile("unshare", [...ONLY_LOOPBACK, process.execPath, BIN, ...args, "--json"], options, (error, stdout) =>
      stdout && (!error || [1, 3].includes(error.code)) ? resolve(JSON.parse(stdout)) : reject(error),
    );
  });
}

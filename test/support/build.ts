import { execFileSync } from "node:child_process";

/** Some tests start the built command, so it must be as new as the source. */
export function setup() {
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
}

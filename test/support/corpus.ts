import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "vitest";
import { ROOT } from "./cli.js";

/** Recorded traffic, which stands beside the project and is read in place. */
export const CORPUS = join(ROOT, "../shared/corpus");

export const readCorpus = (path) => readFileSync(join(CORPUS, path), "utf8");

/** Like `describe`, with the expected totals. Without the corpus it skips, saying so; under CI it fails. */
export function describeCorpus(name, body) {
  if (existsSync(join(CORPUS, "expected.json")))
    return describe(name, () => body(JSON.parse(readCorpus("expected.json"))));
  const why = `${name}: there is no corpus at ${CORPUS}`;
  if (!process.env.CI) {
    console.warn(`Skipped ${why}`);
    return it.skip(why, () => {});
  }
  it(name, () => {
    throw new Error(why);
  });
}

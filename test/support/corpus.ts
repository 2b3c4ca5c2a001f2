import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "vitest";
import { ROOT } from "./cli.js";

/** Recorded traffic and sample logs, which stand beside the project and are read in place. */
export const CORPUS = join(ROOT, "../shared/corpus");
export const SAMPLES = join(ROOT, "../shared/samples");

export const readCorpus = (path) => readFileSync(join(CORPUS, path), "utf8");

/** Like `describe`, with the folder's expected totals. Without the folder it skips, saying so; with ABREAST_REQUIRE_ALL_TESTS it fails. */
const describeWith = (folder) => (name, body) => {
  const expected = join(folder, "expected.json");
  if (existsSync(folder))
    return describe(name, () => body(existsSync(expected) && JSON.parse(readFileSync(expected, "utf8"))));
  const why = `${name}: there are no recordings at ${folder}`;
  if (!process.env.ABREAST_REQUIRE_ALL_TESTS) {
    console.warn(`Skipped ${why}`);
    return it.skip(why, () => {});
  }
  it(name, () => {
    throw new Error(why);
  });
};

export const describeCorpus = describeWith(CORPUS);
export const describeSamples = describeWith(SAMPLES);

/** Small programs that imitate public bug reports. `BUG=1` is the fault, and `BUG=0` its sound twin. */
export const CASES = join(ROOT, "../shared/cases");
export const describeCases = describeWith(CASES);

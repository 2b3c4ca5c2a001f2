// Draws candidates for batching at random from real logs, and says how many of them could have been batched whole.
// Usage: node bench/accuracy/candidates.mjs [SEED] [FOLDER...]
// The verdicts in candidate-labels.json are model-labelled. A candidate without one is printed, to be read in its log.
import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { analyze } from "../../dist/lib/index.js";
import { ROOT } from "../support/measure.mjs";

const SHARED = join(ROOT, "../shared");
const [DRAWN, TARGET] = [40, 0.85];
/** A mock model made these, or they were written by hand. */
const NOT_REAL = /spans\/generated|agents\/atif|bfcl|licenses/;
const [seed = "2", ...given] = process.argv.slice(2);
const labels = JSON.parse(readFileSync(join(import.meta.dirname, "candidate-labels.json"), "utf8"));

const pool = [];
for (const folder of given.length ? given : ["corpus", "samples"].map((name) => join(SHARED, name))) {
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (!entry.isFile() || NOT_REAL.test(path) || /(README\.md|expected\.json|sources\.json)$/.test(path)) continue;
    // A report lists only its best candidates, so each file gets one of its own.
    const summary = await analyze([path], { text: true }).catch(({ message }) => console.log(message.split(". ")[0]));
    for (const candidate of summary?.candidates ?? [])
      pool.push({ ...candidate, key: `${relative(SHARED, candidate.place)} ${candidate.tools.join(" ")}` });
  }
}

const rank = ({ key }) => hash("sha1", `${seed} ${key}`);
const drawn = pool.sort((a, b) => (rank(a) < rank(b) ? -1 : 1)).slice(0, DRAWN);
for (const { key, inputs } of drawn) {
  const label = labels[key];
  if (label !== true) console.log(`${key}\n  ${label ?? `Not labelled: ${JSON.stringify(inputs).slice(0, 300)}`}`);
}
const whole = drawn.filter(({ key }) => labels[key] === true).length;
console.log(`Seed ${seed}: ${whole} of ${drawn.length} could have been batched whole, from a pool of ${pool.length}.`);
if (!drawn.length || whole < TARGET * drawn.length) process.exitCode = 1;

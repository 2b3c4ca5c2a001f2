import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { PROVIDER_NAMES } from "../src/api/providers.js";

/** The one list of layers is the table in the architecture page. A folder may import only from those above it. */
const LAYERS = [...readFileSync("docs/architecture.md", "utf8").matchAll(/^\| `(\w+)\/`/gm)].map(([, name]) => name);

const withoutExtension = (file) => file.replace(/\.(js|tsx?)$/, "");
const SOURCES = new Map(
  readdirSync("src", { recursive: true })
    .filter((file) => /\.tsx?$/.test(file))
    .map((file) => [withoutExtension(file), readFileSync(join("src", file), "utf8")]),
);

/** Type-only and dynamic imports count too. */
function importsOf(file) {
  const paths = [...SOURCES.get(file).matchAll(/(?:from |import\()"(\.[^"]*\.js)"/g)];
  return paths.map(([, path]) => withoutExtension(join(dirname(file), path)));
}

/** The library's entry points stand above every folder. */
const rankOf = (file) => (file.includes("/") ? LAYERS.indexOf(file.split("/")[0]) : LAYERS.length);

it("lists every folder as a layer", () => {
  const folders = readdirSync("src", { withFileTypes: true }).filter((entry) => entry.isDirectory());
  expect(LAYERS.toSorted()).toEqual(folders.map(({ name }) => name).sort());
});

it("imports only from earlier layers", () => {
  const upward = [...SOURCES.keys()].flatMap((file) =>
    importsOf(file).flatMap((target) => (rankOf(target) > rankOf(file) ? `${file} imports ${target}` : [])),
  );
  expect(upward).toEqual([]);
});

it("keeps the analysis out of measuring and of reading logs", () => {
  for (const folder of ["measure", "logs", "observe", "gateway"])
    expect(LAYERS.indexOf(folder), folder).toBeLessThan(LAYERS.indexOf("analysis"));
});

it("lets a run use the analysis only to keep its trials, and to ask whether to go on", () => {
  const imported = [...SOURCES.keys()].filter((file) => file.startsWith("run/")).flatMap(importsOf);
  const allowed = /^analysis\/(tally$|statistics$|gate\/|suite\/(gate|scores)$|own-tools\/serial-runs$)/;
  expect(imported.filter((file) => file.startsWith("analysis/") && !allowed.test(file))).toEqual([]);
});

it("has no cycle of imports", () => {
  const done = new Set();
  const visit = (file, path) => {
    expect(path, `${file} imports itself through these files`).not.toContain(file);
    if (!done.has(file)) for (const target of importsOf(file)) visit(target, [...path, file]);
    done.add(file);
  };
  for (const file of SOURCES.keys()) visit(file, []);
});

it("names no provider outside api/", () => {
  const provider = new RegExp(PROVIDER_NAMES.join("|"), "i");
  expect([...SOURCES].flatMap(([file, text]) => (!file.startsWith("api/") && provider.test(text) ? file : []))).toEqual(
    [],
  );
});

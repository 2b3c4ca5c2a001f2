import { closeSync, existsSync, mkdirSync, openSync, realpathSync, rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Report } from "../analysis/report.js";
import { fileError, InputError, messageOf } from "../base/errors.js";
import { replaceFile } from "../base/files.js";
import { listOf } from "../base/format.js";
import { unicodeEscape } from "./text.js";

export const REPORTS_FOLDER = "reports";
const RUN_FILE = ".jsonl";

type Render = (report: Report) => string | Promise<string>;

/** Escapes the control characters that `JSON.stringify` leaves as they are, because the text may go to a terminal. */
export function renderJson({ summary }: Pick<Report, "summary">): string {
  return `${JSON.stringify(summary, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, unicodeEscape)}\n`;
}

/** The first extension that matches a path wins. Each renderer is loaded only when it is needed. */
const OUTPUT_FORMATS: [extension: string, load: () => Promise<Render>][] = [
  [".trace.json", async () => (await import("./formats/perfetto.js")).renderPerfetto],
  [".json", async () => renderJson],
  [".md", async () => (await import("./formats/markdown.js")).renderMarkdown],
  [".xml", async () => (await import("./formats/junit.js")).renderJunit],
  [".csv", async () => (await import("./formats/csv.js")).renderCsv],
  [".html", async () => (await import("./html/page.js")).renderHtml],
];

export const EXTENSIONS = [RUN_FILE, ...OUTPUT_FORMATS.map(([extension]) => extension)];

export function isRunFile(path: string): boolean {
  return path.toLowerCase().endsWith(RUN_FILE);
}

function formatOf(path: string): (typeof OUTPUT_FORMATS)[number] | undefined {
  return OUTPUT_FORMATS.find(([extension]) => path.toLowerCase().endsWith(extension));
}

export function checkWritable(path: string): void {
  try {
    if (resolve(dirname(path)) === resolve(REPORTS_FOLDER)) mkdirSync(REPORTS_FOLDER, { recursive: true });
    // A run file is tested by taking its lock. Removing an empty one here could remove another run's.
    if (isRunFile(path)) return;
    const isNew = !existsSync(path);
    // Opening the file is the only reliable test.
    closeSync(openSync(path, "a"));
    if (isNew) rmSync(path);
  } catch (error) {
    throw fileError("write", path, error);
  }
}

/** Throws, before any work is done, if an output cannot be written or would replace one of the `inputs`. */
export function checkOutputs(paths: string[], inputs: unknown[], commandWithoutTrials?: string): void {
  const identity = (path: string): string => (existsSync(path) ? realpathSync(path) : resolve(path));
  const read = new Set(inputs.flatMap((input) => (typeof input === "string" ? identity(input) : [])));
  const written = new Set<string>();
  for (const path of paths) {
    const invalid = (problem: string): InputError => new InputError(`--out ${path} ${problem}`);
    if (!isRunFile(path) && !formatOf(path))
      throw invalid(`has no known extension. Use ${listOf(EXTENSIONS, 9, "or")}.`);
    if (isRunFile(path) && commandWithoutTrials)
      throw invalid(`asks for a run file, which ${commandWithoutTrials} does not make. Use .json.`);
    if (read.has(identity(path))) throw invalid("is also an input, and would be lost. Name another file.");
    if (written.has(identity(path))) throw invalid("is given twice. Give it once.");
    written.add(identity(path));
    checkWritable(path);
  }
}

/** Writes all outputs except run files, which grow while trials run. A failed write is noted, and the rest go on. */
export async function writeOutputs(report: Report, paths: string[]): Promise<void> {
  for (const path of paths) {
    const render = await formatOf(path)?.[1]();
    if (!render) continue;
    const text = await render(report);
    try {
      replaceFile(path, text);
    } catch (error) {
      report.outputErrors = [...(report.outputErrors ?? []), messageOf(error)];
    }
  }
}

import { dirname, resolve } from "node:path";
import { parse as parseCsv } from "csv-parse/sync";
import { documentOf, foldKey, invalidDocument, readDocument, type SourceDocument } from "../base/document.js";
import { InputError, messageOf } from "../base/errors.js";
import { readText, withPlainLineEnds } from "../base/files.js";
import { formatCount, listOf, quote, suggest } from "../base/format.js";
import { type AnyJson, isRecord, parseJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";

/** A scenario with `tasks` stands for one scenario for each task. */

const TASK_KEYS = ["name", "prompt", "calls", "tags", "tools", "system", "answer"];
/** In a CSV file, these cells hold JSON. */
const JSON_COLUMNS = ["calls", "tools"];

function csvRows(file: string, text: string): SourceDocument[] {
  const [head = ""] = text.trimStart().split("\n", 1);
  if (head && !/prompt/i.test(head))
    throw new InputError(
      `${file} begins with ${quote(head)}. Its first line must name the columns, such as prompt and calls.`,
    );
  // Spreadsheets in much of Europe separate cells with semicolons.
  const delimiter = [",", ";", "\t"].reduce((best, each) =>
    head.split(each).length > head.split(best).length ? each : best,
  );
  const skips = { skip_empty_lines: true, skip_records_with_empty_values: true };
  let rows: { record: Record<string, string>; info: { lines: number } }[];
  try {
    rows = parseCsv(text, {
      ...skips,
      delimiter,
      trim: true,
      info: true,
      columns: (names: string[]) => names.map(foldKey),
    });
  } catch (error) {
    throw new InputError(
      `${file}:${(error as AnyJson).lines}: ${messageOf(error)}. Check the quotes and commas there.`,
    );
  }
  return rows.map(({ record, info }) => {
    // The parser gives the line on which a row ends.
    const place = `${file}:${info.lines - Object.values(record).join().split("\n").length + 1}`;
    const cells = Object.entries(record).flatMap(([column, cell]) => {
      const isJson = JSON_COLUMNS.includes(column) || (column === "tags" && cell.startsWith("["));
      const value = isJson ? parseJson(cell) : cell;
      if (cell && value === undefined)
        throw new InputError(`${place}: ${column} is ${quote(cell)}, which is not JSON. Give a list in [ ].`);
      return cell ? [[column, value]] : [];
    });
    return documentOf(Object.fromEntries(cells), place);
  });
}

function itemsOf({ locate }: SourceDocument, list: unknown[], path: string[] = []): SourceDocument[] {
  return list.map((item, index) => ({ data: item, locate: (inner) => locate([...path, index, ...inner]) }));
}

/** The rows of a JSONL, JSON, YAML or CSV file, each of which knows its line. */
export function rowsIn(file: string): SourceDocument[] {
  const text = withPlainLineEnds(readText(file, LIMITS.bodyBytes));
  if (/\.[ct]sv$/i.test(file)) return csvRows(file, text);
  if (/\.ya?ml$/i.test(file) || text.trimStart().startsWith("[")) {
    const list = parseJson(text);
    let lined: SourceDocument | undefined;
    // Only an error needs the lines of a JSON file, and finding them is slow.
    const locate: SourceDocument["locate"] = (path) => {
      lined ??= readDocument(file);
      return lined.locate(path);
    };
    const document = list ? { data: list, locate } : readDocument(file);
    if (!Array.isArray(document.data)) throw new InputError(`${file} must hold a list of tasks.`);
    return itemsOf(document, document.data);
  }
  return text.split("\n").flatMap((line, index) => {
    const [data, place] = [parseJson(line), `${file}:${index + 1}`];
    if (line.trim() && data === undefined)
      throw new InputError(`${place}: this line is not JSON. Put each task on one line, as a JSON object.`);
    return line.trim() ? documentOf(data, place) : [];
  });
}

export const withFoldedKeys = (data: object): Record<string, AnyJson> =>
  Object.fromEntries(Object.entries(data).map(([key, value]) => [foldKey(key), value]));

/** A task may name some of the scenario's tools, or define its own. */
function toolsOf(row: SourceDocument, listed: unknown, shared: AnyJson[] = []): unknown {
  if (!Array.isArray(listed)) return listed ?? shared;
  const byName = new Map(shared.map((tool) => [tool?.name, tool]));
  return listed.map((tool, index) => {
    if (typeof tool !== "string" || byName.has(tool)) return byName.get(tool) ?? tool;
    const text = `is ${quote(tool)}, which is not declared. ${suggest(tool, [...byName.keys()], "Declared tools")}`;
    throw invalidDocument(row, [{ path: ["tools", index], text }]);
  });
}

/** Gives a document for each task, or `undefined` if there are no `tasks`. `file` is that of the tasks. */
export function tasksOf(
  document: SourceDocument,
  scenarioFile: string | undefined,
  onNote?: (note: string) => void,
): { documents: SourceDocument[]; file?: string } | undefined {
  const { tasks, name: _, ...shared } = isRecord(document.data) ? withFoldedKeys(document.data) : ({} as AnyJson);
  if (tasks === undefined) return undefined;
  const fail = (key: string, text: string): never => {
    throw invalidDocument(document, [{ path: [key], text }]);
  };
  for (const key of ["prompt", "calls", "conversations"])
    if (shared[key]) fail(key, 'cannot stand beside "tasks". Move it into a task.');
  const file = typeof tasks === "string" ? resolve(dirname(scenarioFile ?? "./-"), tasks.trim()) : undefined;
  if (!file && !Array.isArray(tasks)) fail("tasks", "must be a list, or the path of a JSONL, JSON or CSV file.");
  const rows = file ? rowsIn(file) : itemsOf(document, tasks, ["tasks"]);
  if (!rows.length) fail("tasks", "has no task. Add one.");
  if (rows.length > LIMITS.tasks) fail("tasks", `is over the limit of ${formatCount(LIMITS.tasks)} tasks. Split it.`);
  const unused = new Set<string>();
  const documents = rows.map((row, index): SourceDocument => {
    if (!isRecord(row.data)) throw new InputError(`${row.locate([])}: a task must have a prompt and calls, in { }.`);
    const given = withFoldedKeys(row.data);
    if (given.calls === undefined || given.calls === null)
      throw invalidDocument(row, [
        { path: ["calls"], text: "is missing. List the calls, or give [] if it needs none." },
      ]);
    for (const key of Object.keys(given)) if (!TASK_KEYS.includes(key)) unused.add(key);
    const own = Object.fromEntries(TASK_KEYS.flatMap((key) => (key in given ? [[key, given[key]]] : [])));
    const data = { ...shared, name: `task ${index + 1}`, ...own, tools: toolsOf(row, given.tools, shared.tools) };
    if (own.system) delete data.system_file;
    const isOwn = (key: PropertyKey = ""): boolean => key in own || key === "prompt" || key === "name";
    return { data, locate: (path) => (isOwn(path[0]) ? row : document).locate(path) };
  });
  if (unused.size)
    onNote?.(`These fields of the tasks were not used: ${listOf([...unused])}. A task has ${listOf(TASK_KEYS, 9)}.`);
  return { documents, file };
}

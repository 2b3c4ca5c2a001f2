import { JSONParser, TokenType } from "@streamparser/json";
import { badFile, codeOf, type FileError, messageOf } from "../base/errors.js";
import { notUtf8, tooLarge } from "../base/files.js";
import { type AnyJson, parseJson } from "../base/json.js";
import { LIMITS, MIB } from "../base/limits.js";

/** Reads JSON files: a small one whole, and a large one an item at a time. */

/** Python's console exporter prints each span as indented JSON, among whatever else the program prints. */
export const PRINTED_SPAN = /^\{\r?\n +"name": .*\r?\n +"context": \{/m;

/** Visits the JSON value of a file, or each of the indented objects that were written to it one after another. */
export function eachValue(text: string, name: string, visit: (value: unknown, place: string) => void): void {
  const isSeries = (PRINTED_SPAN.test(text) || /\n\}\s*\n\{/.test(text)) && parseJson(text) === undefined;
  if (!isSeries) {
    visit(parseWhole(text, name), name);
    return;
  }
  let line = 1;
  for (const piece of text.split(/^(?=\{\r?$)/m)) {
    if (/^\{\r?\n/.test(piece)) visit(parseJson(piece.slice(0, piece.indexOf("\n}") + 2)), `${name}:${line}`);
    line += piece.split("\n").length - 1;
  }
}

function parseWhole(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message can quote the file, so only its position is passed on.
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const at = (index: number): string => ` at line ${text.slice(0, index).split("\n").length}`;
    throw notJson(name, text, position ? Number(position) : undefined, at);
  }
}

/** Names the mistake in `text` if it is a common one. Parsing stopped at the index `stop`, and `at` puts an index in words. */
function notJson(name: string, text: string, stop: number | undefined, at: (index: number) => string): FileError {
  // A string holds no line break, so nothing in one is taken for a mistake.
  const mistake = /(NaN|Infinity)(?=,?\r?\n)|,(?=\r?\n\s*[}\]])/.exec(text);
  if (!mistake)
    return badFile(name, `not valid JSON${stop === undefined ? "" : at(stop)}`, "If it was cut short, save it again.");
  const [what, advice] = mistake[0] === "," ? ["a trailing comma", "Remove it"] : [mistake[0], "Write null instead"];
  return badFile(name, `not valid JSON, because it has ${what}${at(mistake.index)}`, `${advice}.`);
}

/** A smaller JSON file is parsed whole, which is quicker. */
export const STREAMED_BYTES = 16 * MIB;
const BOM = Buffer.from("\ufeff");
const NEWLINE = 10;

interface Item {
  value: AnyJson;
  /** How much of the file it takes, with what stands before it. */
  bytes: number;
}

/** A file may hold several JSON documents in a row. Each is announced before its items. */
interface DocumentStart {
  line: number;
}

/** Finds the items of one list in a JSON file as its chunks come, and keeps nothing else of the file. */
export class ItemParser {
  private readonly parser: JSONParser;
  private readonly found: (Item | DocumentStart)[] = [];
  private count = 0;
  private chunk: Buffer = Buffer.alloc(0);
  private chunkStart = 0;
  /** The parser does not count a byte-order mark in its offsets. */
  private bomBytes = 0;
  private tokenStart = 0;
  private itemEnd = 0;
  private readonly counted = { offset: 0, line: 1 };

  /** `path` leads to the items, as in `$.log.entries.*`. */
  constructor(
    private readonly name: string,
    path: string,
  ) {
    this.parser = new JSONParser({ paths: [path], keepStack: false, separator: "", stringBufferSize: 65_536 });
    let depth = 0;
    this.parser.onToken = ({ token, offset }) => {
      this.tokenStart = offset + this.bomBytes;
      if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) depth--;
      else if ((token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) && ++depth === 1)
        this.found.push({ line: this.lineAt(this.tokenStart) });
    };
    this.parser.onValue = ({ value, parent }) => {
      if (!Array.isArray(parent)) return;
      this.count++;
      this.found.push({ value, bytes: this.tokenStart + 1 - this.itemEnd });
      this.itemEnd = this.tokenStart + 1;
    };
  }

  /** Returns what the chunk completes. */
  write(chunk: Buffer): (Item | DocumentStart)[] {
    if (!this.chunkStart && BOM.equals(chunk.subarray(0, BOM.length))) this.bomBytes = BOM.length;
    this.chunk = chunk;
    try {
      this.parser.write(chunk);
    } catch (error) {
      if (codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA") throw notUtf8(this.name);
      // The parser's own message can quote the file, so only its position is passed on.
      const position = /absolute position "(\d+)"\) in state \w+$/.exec(messageOf(error))?.[1];
      const index = (position ? Number(position) : this.tokenStart) - this.chunkStart;
      throw notJson(this.name, chunk.toString("latin1"), index, (at) => this.placeOf(this.chunkStart + at));
    }
    this.lineAt(this.chunkStart + chunk.length);
    this.chunkStart += chunk.length;
    if (this.chunkStart - this.itemEnd > LIMITS.entryBytes)
      throw tooLarge(`${this.name}: entry ${this.count + 1}`, LIMITS.entryBytes, "Remove it.");
    return this.found.splice(0);
  }

  end(): void {
    try {
      this.parser.end();
    } catch {
      throw badFile(
        this.name,
        `not valid JSON, because it is cut short${this.placeOf(this.chunkStart)}`,
        "Save it again.",
      );
    }
  }

  /** A compact file is all one line, so the entry is named too. */
  private placeOf(offset: number): string {
    return ` at line ${this.lineAt(offset)}, ${this.count ? `after entry ${this.count}` : "before the end of entry 1"}`;
  }

  /** Counts on through the current chunk. It cannot go back. */
  private lineAt(offset: number): number {
    const { counted, chunk, chunkStart } = this;
    if (offset <= counted.offset) return counted.line;
    const passed = chunk.subarray(counted.offset - chunkStart, offset - chunkStart);
    for (let at = passed.indexOf(NEWLINE); at >= 0; at = passed.indexOf(NEWLINE, at + 1)) counted.line++;
    counted.offset = offset;
    return counted.line;
  }
}

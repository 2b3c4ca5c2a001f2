import { hasAnswer, type Report, verdictIn } from "../analysis/report.js";
import { clip, formatUsd, shellQuoted } from "../base/format.js";
import { present } from "../base/lists.js";
import type { Block } from "../report/blocks.js";
import { renderBlocks, renderTerminal, type Screen } from "../report/formats/terminal.js";
import { renderJson } from "../report/outputs.js";
import { oneLine, printable, wrap } from "../report/text.js";
import type { RunProgress } from "../run/options.js";

export const EXIT = { done: 0, regressed: 1, badInput: 2, noAnswer: 3, bug: 4 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export interface Stream {
  write(text: string): unknown;
  isTTY?: boolean;
  columns?: number;
}

/** A command's streams, environment and signals. Tests replace them to run a command in process. */
export interface Io {
  stdout: Stream;
  stderr: Stream;
  env: Record<string, string | undefined>;
  /** Makes Ctrl-C abort the returned signal instead of the process, so that a command can clean up. */
  interrupts(): AbortSignal;
}

/** Narrower than this, no table or drawing could be read. */
const MIN_WIDTH = 40;

/** The terminal's width. It is unknown for a pipe or a file, unless COLUMNS gives it. */
export function widthOf({ env }: Io, stream: Stream): number | undefined {
  const width = Number.parseInt(env.COLUMNS ?? "", 10) || stream.columns;
  return width ? Math.max(MIN_WIDTH, width) : undefined;
}

/** Fits a message for stderr to the terminal. What follows a line that ends in a colon is quoted, and stays as it is. */
export function messageText(io: Io, message: string): string {
  const width = widthOf(io, io.stderr);
  return `${printable(message).replace(/^.*?(:\n|$)/s, (own) => (width ? wrap(own, width) : own))}\n`;
}

function screenOf(io: Io): Screen {
  const hasColour = Boolean(io.stdout.isTTY) && !io.env.NO_COLOR && io.env.TERM !== "dumb";
  return { hasColour, width: widthOf(io, io.stdout) };
}

export function printBlocks(io: Io, blocks: Block[]): void {
  io.stdout.write(renderBlocks(blocks, screenOf(io)));
}

function exitCodeOf(report: Report): ExitCode {
  if (verdictIn(report) === "regressed") return EXIT.regressed;
  if (report.outputErrors?.length) return EXIT.badInput;
  return hasAnswer(report) ? EXIT.done : EXIT.noAnswer;
}

/** Prints a command's result, and returns its exit code. */
export function finish(
  io: Io,
  report: Report,
  { json, out = [] }: { json?: boolean; out?: string[] },
  isBrief = false,
): ExitCode {
  const { stopped } = report.summary;
  if (!json) io.stdout.write(renderTerminal(report, screenOf(io), isBrief));
  else {
    io.stdout.write(renderJson(report));
    if (stopped) io.stderr.write(messageText(io, stopped));
  }
  if (report.outputErrors?.length) io.stderr.write(messageText(io, report.outputErrors.join("\n")));
  else if (out.length && io.stderr.isTTY) io.stderr.write(messageText(io, `Wrote ${oneLine(out.join(", "))}`));
  return exitCodeOf(report);
}

/** The shell commands that set the variables. */
export function exportLines(env: Record<string, string>): string {
  return Object.entries(env)
    .map(([name, value]) => `export ${name}=${shellQuoted(printable(value))}`)
    .join("\n");
}

const PROGRESS_BAR_WIDTH = 24;
const REDRAW_MS = 100;
const CLEAR_LINE = "\r\x1b[2K";

export function progressLine(
  { done, total, spentUsd }: RunProgress,
  elapsedMs: number,
  isUpperBound: boolean,
  noun = "trials",
): string {
  const filled = Math.round((done / (total || 1)) * PROGRESS_BAR_WIDTH);
  const seconds = Math.ceil(((elapsedMs / done) * (total - done)) / 1000);
  const atMost = isUpperBound ? "at most " : "";
  return present([
    `${"█".repeat(filled).padEnd(PROGRESS_BAR_WIDTH, "░")} ${done} of ${atMost}${total} ${noun}`,
    spentUsd !== undefined && `${formatUsd(spentUsd)} spent`,
    done && `${atMost}${seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`} left`,
  ]).join(" · ");
}

/** The bar appears only on a terminal. A timer draws it, so a very short run shows no bar. */
export function progressBar(
  io: Io,
  isUpperBound: boolean,
  noun?: string,
): { update?: (progress: RunProgress) => void; printAbove(text: string): void; clear(): void } {
  const stream = io.stderr;
  const print = (message: string): unknown => stream.write(`${messageText(io, message)}\n`);
  if (!stream.isTTY) return { printAbove: print, clear() {} };
  let line = "";
  let drawn = "";
  let startedAt: number | undefined;
  const timer = setInterval(() => {
    if (line !== drawn) stream.write(CLEAR_LINE + line);
    drawn = line;
  }, REDRAW_MS).unref();
  return {
    update(progress) {
      startedAt ??= performance.now();
      const whole = progressLine(progress, performance.now() - startedAt, isUpperBound, noun);
      // A line that wraps could not be redrawn, so a narrow terminal gets the words without the bar.
      const room = (widthOf(io, stream) ?? Number.POSITIVE_INFINITY) - 1;
      line = whole.length > room ? clip(whole.slice(PROGRESS_BAR_WIDTH + 1), room) : whole;
    },
    printAbove(text) {
      if (drawn) stream.write(CLEAR_LINE);
      print(text);
      drawn = "";
    },
    clear() {
      clearInterval(timer);
      if (drawn) stream.write(CLEAR_LINE);
    },
  };
}

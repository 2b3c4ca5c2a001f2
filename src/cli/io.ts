import { hasAnswer, type Report } from "../analysis/report.js";
import type { Block } from "../report/blocks.js";
import { renderJson } from "../report/json.js";
import { outline } from "../report/outline.js";
import { renderTerminal } from "../report/terminal.js";
import { oneLine, printable } from "../report/text.js";

export const EXIT = { done: 0, regressed: 1, badInput: 2, noAnswer: 3, fault: 4 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export interface Stream {
  write(text: string): unknown;
  isTTY?: boolean;
}

/** The world outside a command, so that tests can run one in process. */
export interface Io {
  stdout: Stream;
  stderr: Stream;
  env: Record<string, string | undefined>;
  /** Takes over Ctrl-C, for a command that has something to save or to stop. */
  interrupts(): AbortSignal;
}

export function printBlocks(io: Io, blocks: Block[]): void {
  const hasColour = Boolean(io.stdout.isTTY) && !io.env.NO_COLOR && io.env.TERM !== "dumb";
  io.stdout.write(renderTerminal(blocks, hasColour));
}

function exitCodeOf({ summary, outputErrors }: Report): ExitCode {
  if (summary.verdict === "regressed") return EXIT.regressed;
  if (outputErrors?.length) return EXIT.badInput;
  // A log of nothing but errors has still been counted.
  return summary.source === "log" || hasAnswer(summary) ? EXIT.done : EXIT.noAnswer;
}

/** Prints a command's result, and gives its exit code. */
export function finish(
  io: Io,
  report: Report,
  { json: isJson, out = [] }: { json?: boolean; out?: string[] },
): ExitCode {
  const { stopped } = report.summary;
  if (!isJson) printBlocks(io, outline(report));
  else {
    io.stdout.write(renderJson(report));
    if (stopped) io.stderr.write(renderTerminal([{ type: "text", text: stopped }], false));
  }
  if (report.outputErrors?.length) io.stderr.write(`${printable(report.outputErrors.join("\n"))}\n`);
  else if (out.length && io.stderr.isTTY) io.stderr.write(`Wrote ${oneLine(out.join(", "))}\n`);
  return exitCodeOf(report);
}

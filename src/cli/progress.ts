import { clip, formatUsd } from "../base/format.js";
import { present } from "../base/lists.js";
import type { RunProgress } from "../run/options.js";
import { type Io, messageText, widthOf } from "./io.js";

const BAR_WIDTH = 24;
const REDRAW_MS = 100;
const CLEAR_LINE = "\r\x1b[2K";

export function progressLine(
  { done, total, spentUsd }: RunProgress,
  elapsedMs: number,
  isUpperBound: boolean,
  noun = "trials",
): string {
  const filled = Math.round((done / (total || 1)) * BAR_WIDTH);
  const seconds = Math.ceil(((elapsedMs / done) * (total - done)) / 1000);
  const atMost = isUpperBound ? "at most " : "";
  return present([
    `${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${done} of ${atMost}${total} ${noun}`,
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
      line = whole.length > room ? clip(whole.slice(BAR_WIDTH + 1), room) : whole;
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

import { formatUsd } from "../base/format.js";
import { present } from "../base/lists.js";
import type { RunProgress } from "../run/options.js";
import type { Stream } from "./io.js";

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
  stream: Stream,
  isUpperBound: boolean,
  noun?: string,
): { update?: (progress: RunProgress) => void; printAbove(text: string): void; clear(): void } {
  if (!stream.isTTY) return { printAbove: (text) => stream.write(text), clear() {} };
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
      line = progressLine(progress, performance.now() - startedAt, isUpperBound, noun);
    },
    printAbove(text) {
      stream.write(CLEAR_LINE + text);
      drawn = "";
    },
    clear() {
      clearInterval(timer);
      if (drawn) stream.write(CLEAR_LINE);
    },
  };
}

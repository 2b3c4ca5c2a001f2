import { clip } from "./format.js";
import type { Secrets } from "./secrets.js";

const MAX_LINES = 12;
const MAX_LINE_LENGTH = 400;

/** How JavaScript, Python, Java, Go and Rust begin the message of an uncaught error. */
const MESSAGE = /^((Uncaught )?[\w.$]*(Error|Exception)\b|error\b|panic:|thread '.*' .*panicked|Exception in thread)/;
const FRAME = /^\s+(at \S|\.\.\. \d+ lines matching)/;

/** Finds why a program failed: the lines from its last error message, or else the last lines of stderr. */
export function errorIn(stderr: string): string {
  // Of each stack, only the top frame is kept.
  const lines = stderr
    .trimEnd()
    .split(/\r?\n/)
    .filter((line, index, all) => !(FRAME.test(line) && FRAME.test(all[index - 1] ?? "")));
  const start = lines.findLastIndex((line) => MESSAGE.test(line));
  const shown = start < 0 ? lines.slice(-MAX_LINES) : lines.slice(start, start + MAX_LINES);
  return shown.map((line) => clip(line, MAX_LINE_LENGTH)).join("\n");
}

/** Some frameworks log their errors to stdout. That is shown only if no request came, since it may hold the app's answers. */
export function notifyOfStderr(
  { stderr, stdout = "" }: { stderr: string; stdout?: string },
  to: { secrets: Secrets; notify(text: string): void },
  hasSentRequests: boolean,
): void {
  const [error, printed] = [stderr, hasSentRequests ? "" : stdout].map((text) => errorIn(to.secrets.redact(text)));
  if (error) to.notify(`The agent failed, and its stderr says:\n${error}`);
  else if (printed) to.notify(`The agent sent no model request, and its output ends with:\n${printed}`);
}

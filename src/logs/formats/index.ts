import { APIS } from "../../api/index.js";
import { listOf } from "../../base/format.js";
import type { LogFormat } from "../format.js";
import { atif } from "./agents/atif.js";
import { claudeCode } from "./agents/claude-code.js";
import { codex } from "./agents/codex.js";
import { copilotCli } from "./agents/copilot-cli.js";
import { geminiCli } from "./agents/gemini-cli.js";
import { opencode } from "./agents/opencode.js";
import { pi } from "./agents/pi.js";
import { sweAgent } from "./agents/swe-agent.js";
import { CASSETTE_KEY, cassette } from "./cassette.js";
import { har } from "./har.js";
import { messages } from "./messages.js";
import { pairs } from "./pairs.js";
import { SPAN_FORMATS } from "./spans/reader.js";

/** The first format that recognises a value reads it. */
export const FORMATS: LogFormat[] = [
  har,
  cassette,
  claudeCode,
  codex,
  geminiCli,
  opencode,
  copilotCli,
  pi,
  atif,
  sweAgent,
  ...SPAN_FORMATS,
  pairs,
  messages,
];

const NAMES = FORMATS.map(({ name }) => name);
export const KNOWN_FORMATS = `The formats are ${listOf(NAMES, NAMES.length)}. Model traffic means requests to these APIs: ${listOf(APIS)}.`;

const LOG_KEY = new RegExp(`"(${FORMATS.flatMap(({ keys }) => keys).join("|")})"\\s*:`);

/** This check keeps a folder's other files from being read whole, or reported as damaged. */
export function mayBeLog(head: string): boolean {
  return LOG_KEY.test(head) || CASSETTE_KEY.test(head);
}

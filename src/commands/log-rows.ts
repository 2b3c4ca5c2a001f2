import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import { type ConversationRows, rowsOf } from "../analysis/log/rows.js";
import type { LogInput } from "../logs/inputs.js";
import { readLogFile } from "../logs/log-file.js";
import type { FileOutcome } from "../logs/outcomes.js";

/** The program of the threads that read logs. */

export interface RowSettings extends StatedEffects {
  keepsText: boolean;
}

export interface FileRows {
  conversations: ConversationRows[];
  outcome: FileOutcome;
}

export default async function fileRows({
  input,
  settings,
}: {
  input: LogInput;
  settings: RowSettings;
}): Promise<FileRows> {
  const guessEffect = effectGuesser(settings);
  const conversations: ConversationRows[] = [];
  const outcome = await readLogFile(input, (each) => conversations.push(rowsOf(each, guessEffect, settings.keepsText)));
  return { conversations, outcome };
}

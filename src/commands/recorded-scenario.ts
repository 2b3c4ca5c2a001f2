import { constants, copyFileSync, existsSync } from "node:fs";
import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import type { RecordingSummary } from "../analysis/recording.js";
import type { Report } from "../analysis/report.js";
import { fileError, InputError, messageOf } from "../base/errors.js";
import { replaceFile } from "../base/files.js";
import { listOf, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { draftFromRecording, type RecordedApp } from "../init/from-recording.js";
import { usesByTool } from "../init/recorded-tools.js";
import { stepsIn } from "../init/transcript.js";
import { loadOneScenario } from "../scenario/load.js";
import type { Effect, Scenario } from "../scenario/schema.js";
import { withSchemaLine } from "./scenario-file.js";

/** The scenario file that `record` writes. */

/** Loads the recording that a new one is to replace. Throws if the file holds anything else. */
export async function earlierRecording(file: string): Promise<Scenario | undefined> {
  if (!existsSync(file)) return undefined;
  const refuse = (error?: unknown): never => {
    const why = error ? `\n${messageOf(error)}` : "";
    throw new InputError(
      `${file} exists, and is not a valid recorded scenario. Name another file, or remove it.${why}`,
    );
  };
  const scenario = await loadOneScenario(file).catch(refuse);
  return scenario.recorded ? scenario : refuse();
}

/** Writes a recorded scenario. If the file exists, it returns the name of the copy that it has kept of it. */
function writeRecording(file: string, yaml: string): string | undefined {
  let number = 1;
  while (existsSync(`${file}.${number}.bak`)) number++;
  const backup = existsSync(file) ? `${file}.${number}.bak` : undefined;
  try {
    if (backup) copyFileSync(file, backup, constants.COPYFILE_EXCL);
  } catch (error) {
    throw fileError("write", backup ?? file, error);
  }
  replaceFile(file, withSchemaLine(file, yaml));
  return backup;
}

/** The effects that the user gave: with flags, or in the scenario that is being recorded again. */
export function statedEffects({ read = [], write = [] }: StatedEffects, earlier: Scenario | undefined): StatedEffects {
  const guess = effectGuesser({ read, write });
  const kept = (effect: Effect): string[] =>
    (earlier?.tools ?? []).flatMap((tool) =>
      tool.effect === effect && !tool.unsure && !guess(tool.name, {}).isKnown ? tool.name : [],
    );
  return { read: [...read, ...kept("read")], write: [...write, ...kept("write")] };
}

/** Writes the scenario, and says in the report what it holds or why it was not written. */
export function saveScenario(file: string, app: RecordedApp, report: Report<RecordingSummary>): void {
  const { summary } = report;
  const called = [...usesByTool(app.transcript).keys()].filter((name) => app.effects.has(name));
  const hasRound = app.conversations.some((each) =>
    stepsIn(each).some(({ request }) => request.calls.some((call) => !call.indirect && !app.finals.has(call))),
  );
  if (!hasRound) {
    const why = called.length ? "the app sent no tool's result to the model" : "no tool was called";
    const text = `${file} was not written, because ${why}. So there is no tool loop to gate.`;
    summary.stopped = present([summary.stopped, text]).join("\n");
    return;
  }
  try {
    const backup = writeRecording(file, draftFromRecording(app));
    const writes = called.filter((name) => app.effects.get(name)?.effect === "write");
    const unsure = writes.filter((name) => app.effects.get(name)?.unsure);
    summary.scenarioFile = file;
    const notes = [
      `${file} plays ${plural(app.conversations.length, "conversation")}. It holds their text, so read it before you share it.`,
      backup && `The scenario that it replaces is kept as ${backup}. Its effects and gate rules were carried over.`,
      writes.length > 0 && `A gate will really run ${listOf(writes, 20)}, so it needs --allow-writes.`,
      unsure.length > 0 &&
        `Nothing shows whether ${listOf(unsure, 20)} only ${unsure.length > 1 ? "read" : "reads"}. Set "effect" in ${file}, so that the gate can judge it.`,
    ];
    summary.notes.push(...present(notes));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    report.outputErrors = [messageOf(error)];
  }
}

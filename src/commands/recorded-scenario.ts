import { constants, copyFileSync, existsSync } from "node:fs";
import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import type { RecordingSummary } from "../analysis/recording.js";
import type { Report } from "../analysis/report.js";
import { fileError, InputError, messageOf } from "../base/errors.js";
import { replaceFile } from "../base/files.js";
import { listOf, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import { draftFromRecording, type RecordingToWrite } from "../draft/from-recording.js";
import type { RecordedApp } from "../draft/recorded-app.js";
import { workedInRecording } from "../measure/results/recorded.js";
import { loadOneScenario } from "../scenario/load.js";
import type { Effect, Scenario } from "../scenario/schema.js";
import { scriptsOf } from "../scenario/scripts.js";
import { hasFailed, type ToolCall } from "../trace/trace.js";
import type { TranscriptStep } from "../trace/transcript.js";
import { checkLoadable, scenarioText } from "./scenario-file.js";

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
function writeRecording(file: string, text: string): string | undefined {
  let number = 1;
  while (existsSync(`${file}.${number}.bak`)) number++;
  const backup = existsSync(file) ? `${file}.${number}.bak` : undefined;
  try {
    if (backup) copyFileSync(file, backup, constants.COPYFILE_EXCL);
  } catch (error) {
    throw fileError("write", backup ?? file, error);
  }
  replaceFile(file, text);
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

const waitsForTools = ({ request }: TranscriptStep, finals: Set<ToolCall>): boolean =>
  request.calls.some((call) => !call.indirect && !finals.has(call));

/** The tools that a gate on the scenario will run, and that may write. */
export const writesCalled = ({ uses, effects }: RecordedApp): string[] =>
  [...uses.keys()].filter((name) => effects.get(name)?.effect === "write");

/** Ctrl-C is the normal end of a recording at a port, so there only a conversation that still waits shows that it was cut. */
function wasCutShort({ stopped, played, finals }: RecordingToWrite): boolean {
  return Boolean(stopped) || played.some(({ steps }) => steps.slice(-1).some((step) => waitsForTools(step, finals)));
}

/** Only the user knows whether a failure is meant, so none is excused. */
function failuresNote(file: string, app: RecordingToWrite): string | false {
  const earlier = app.earlier ? scriptsOf(app.earlier).flatMap(({ key }) => key.calls) : [];
  const worked = new Set(earlier.map(({ tool }) => tool.name));
  const errors = app.played
    .flatMap(({ steps }) => steps)
    .flatMap(({ request, results }) => results.filter((_, index) => hasFailed(request.calls[index] as ToolCall)));
  for (const { tool, expected, result } of earlier)
    if (expected.may_fail || errors.includes(result) || !workedInRecording(result)) worked.delete(tool.name);
  const failures = [...app.uses].flatMap(([name, uses]) => {
    const failed = uses.filter(({ call }) => hasFailed(call)).length;
    const before = worked.has(name) ? ", and it worked in the earlier recording" : "";
    return failed ? `${name} (${failed} of ${plural(uses.length, "call")}${before})` : [];
  });
  return (
    failures.length > 0 &&
    `These tools failed while recording: ${listOf(failures, 20)}. The gate does not pass while they fail. Mend the app and record again, or give each call that is meant to fail "may_fail: true" in ${file}.`
  );
}

/** Keeps a recording that must not take the scenario's place. Its name is not one that a search of the folder finds. */
function setAside(file: string, text: string): string {
  const aside = `${file}.unfinished`;
  replaceFile(aside, text);
  return aside;
}

/** Writes the scenario, and says in the report what it holds or why it was not written. */
export async function saveScenario(
  file: string,
  app: RecordingToWrite,
  report: Report<RecordingSummary>,
): Promise<void> {
  const { summary } = report;
  if (!app.played.some(({ steps }) => steps.some((step) => waitsForTools(step, app.finals)))) {
    const hasCalls = [...app.uses.keys()].some((name) => app.tools.has(name));
    const why = hasCalls ? "the app sent no tool's result to the model" : "no tool was called";
    const text = `${file} was not written, because ${why}. So there is no tool loop to gate.`;
    summary.stopped = present([summary.stopped, text]).join("\n");
    return;
  }
  try {
    const text = scenarioText(file, draftFromRecording(app));
    if (existsSync(file) && wasCutShort(app)) {
      const kept = `${file} was left as it was, because this recording did not finish. This recording is in ${setAside(file, text)}.`;
      summary.stopped = present([summary.stopped, kept]).join("\n");
      return;
    }
    await checkLoadable(text, "The recording").catch((error) => {
      if (!(error instanceof InputError)) throw error;
      const aside = setAside(file, text);
      throw new InputError(
        `${file} was not written, because it could not be loaded. Its text is in ${aside}.\n${error.message}`,
      );
    });
    const backup = writeRecording(file, text);
    const writes = writesCalled(app);
    const unsure = writes.filter((name) => app.effects.get(name)?.unsure);
    summary.scenarioFile = file;
    const notes = [
      `${file} plays ${plural(app.played.length, "conversation")}. It holds their text, so read it before you share it.`,
      backup && `The scenario that it replaces is kept as ${backup}. Its effects and gate rules were carried over.`,
      failuresNote(file, app),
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

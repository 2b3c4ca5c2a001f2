import { existsSync } from "node:fs";
import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import type { RecordingSummary } from "../analysis/recording.js";
import type { Report } from "../analysis/report.js";
import { InputError, messageOf } from "../base/errors.js";
import { readText, replaceFile } from "../base/files.js";
import { listOf, plural } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import { present } from "../base/lists.js";
import { draftFromRecording, type RecordingToWrite } from "../draft/from-recording.js";
import { mergedRecording } from "../draft/merge-recording.js";
import type { RecordedApp } from "../draft/recorded-app.js";
import { recordingHint } from "../measure/loop/hint.js";
import { recordedResultOf } from "../measure/results/recorded.js";
import { loadOneScenario } from "../scenario/load.js";
import type { Effect, Scenario } from "../scenario/schema.js";
import { scriptsOf } from "../scenario/scripts.js";
import { hasFailed, isTimed, type ToolCall } from "../trace/trace.js";
import type { TranscriptStep } from "../trace/transcript.js";
import { checkLoadable, scenarioText } from "./scenario-file.js";

/** The scenario file that `record` writes. */

const MAX_LISTED_CHANGES = 20;

/** Loads the recording that a new one is to update. Throws if the file holds anything else. */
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
  for (const call of earlier)
    if (call.expected.may_fail || errors.includes(call.result) || recordedResultOf(call)?.shape === "error")
      worked.delete(call.tool.name);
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

/** Writes the scenario, and says in the report what it holds or why it was not written. `flags` are the stated effects. */
export async function saveScenario(
  file: string,
  app: RecordingToWrite,
  report: Report<RecordingSummary>,
  flags: StatedEffects,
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
    const fresh = scenarioText(file, draftFromRecording(app));
    if (existsSync(file) && wasCutShort(app)) {
      const kept = `${file} was left as it was, because this recording did not finish. This recording is in ${setAside(file, fresh)}.`;
      summary.stopped = present([summary.stopped, kept]).join("\n");
      return;
    }
    const isStated = (name: string): boolean => Boolean(effectGuesser(flags)(name, {}).isKnown);
    const { text, changes } = app.earlier
      ? mergedRecording(readText(file, LIMITS.scenarioBytes), fresh, isStated)
      : { text: fresh, changes: undefined };
    const scenario = await checkLoadable(text, "The recording").catch((error) => {
      if (!(error instanceof InputError)) throw error;
      const aside = setAside(file, text);
      throw new InputError(
        `${file} was not written, because it could not be loaded. Its text is in ${aside}.\n${error.message}`,
      );
    });
    if (changes?.length !== 0) replaceFile(file, text);
    const writes = writesCalled(app);
    const unsure = writes.filter((name) => app.effects.get(name)?.unsure);
    summary.scenarioFile = file;
    const responses = app.played.flatMap(({ steps }) =>
      steps.flatMap(({ request }) =>
        isTimed(request) ? { ms: request.endMs - request.startMs, calls: request.calls.length } : [],
      ),
    );
    const notes = [
      await recordingHint(scenario, responses),
      `${file} plays ${plural(app.played.length, "conversation")}. It holds their prompts and inputs${app.keepsText ? " and the tools' results" : ""}, so read it before you share it.`,
      changes &&
        (changes.length
          ? `Since the last recording, ${changes.slice(0, MAX_LISTED_CHANGES).join("; ")}${changes.length > MAX_LISTED_CHANGES ? "; and more" : ""}.`
          : `Nothing has changed, so ${file} was left as it was.`),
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

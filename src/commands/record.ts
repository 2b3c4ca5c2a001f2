import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import { onlyResponses, rowsOf } from "../analysis/log/rows.js";
import { summariseLogs } from "../analysis/log/summarise.js";
import { LogTally } from "../analysis/log/tally.js";
import { type RecordingSummary, summariseRecording } from "../analysis/recording.js";
import type { Report } from "../analysis/report.js";
import { learnCredentials } from "../api/credentials.js";
import { priceList } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { formatUsd, listOf, shellQuoted } from "../base/format.js";
import { present } from "../base/lists.js";
import { Secrets } from "../base/secrets.js";
import { Budget } from "../budget/budget.js";
import { recordedApp } from "../draft/recorded-app.js";
import { savedAgent } from "../draft/saved-agent.js";
import { URL_VARIABLES } from "../gateway/environment.js";
import type { Server } from "../gateway/server.js";
import { resetData } from "../measure/agent/process.js";
import { Recording } from "../measure/agent/recording.js";
import { checkOutputs, checkWritable, writeOutputs } from "../report/outputs.js";
import { agentCommandOf, withSavedAgent } from "../run/agents.js";
import { checkPort, checkValues, type MeasureOptions, notifier } from "../run/options.js";
import { spentUsd } from "../run/plan-checks.js";
import { stem } from "../scenario/load.js";
import { withoutQuotes } from "../trace/redact.js";
import { earlierRecording, saveScenario, statedEffects, writesCalled } from "./recorded-scenario.js";

type SharedOption =
  | "agent"
  | "ready"
  | "trigger"
  | "reset"
  | "preload"
  | "text"
  | "agentTimeoutMs"
  | "baseUrl"
  | "maxCost"
  | "requestCap"
  | "prices";

/** Each option matches the flag of the same name. */
export interface RecordOptions
  extends StatedEffects,
    Pick<MeasureOptions, SharedOption | "out" | "signal" | "onPlan" | "onNotice"> {
  /** In place of `agent`: records what comes to this port, until `signal` aborts. */
  port?: number;
  /** Gets the address for the app, when `port` is given. */
  onListening?: (server: Pick<Server, "url" | "env">) => void;
}

const isScenarioFile = (path: string): boolean => /\.ya?ml$/i.test(path);

function checkStart({ agent, port }: RecordOptions): void {
  checkPort(port);
  if ((agent === undefined) === (port === undefined))
    throw new InputError(
      "record needs either --agent COMMAND, which starts your app, or --port, for one that you start.",
    );
}

function checkRecordOutputs(options: RecordOptions): { scenarioFile?: string; reports: string[] } {
  const { out = [] } = options;
  const [scenarioFile, second] = out.filter(isScenarioFile);
  if (second) throw new InputError(`--out names two scenarios, ${scenarioFile} and ${second}. Name one.`);
  const reports = out.filter((path) => !isScenarioFile(path));
  checkOutputs(reports, [scenarioFile, options.prices], "record");
  if (scenarioFile) checkWritable(scenarioFile);
  return { scenarioFile, reports };
}

/** `record`: runs an app once against the real API, says where its time went, and writes a scenario that plays it. */
export async function recordApp(given: RecordOptions): Promise<Report<RecordingSummary>> {
  const { scenarioFile, reports } = checkRecordOutputs(given);
  const earlier = scenarioFile ? await earlierRecording(scenarioFile) : undefined;
  const options = withSavedAgent(given, given.port === undefined ? earlier?.agent : undefined);
  checkValues(options);
  checkStart(options);
  const { port = 0, baseUrl, signal, onListening = () => {} } = options;
  const agent = options.agent === undefined ? undefined : agentCommandOf(options);
  const prices = priceList(options.prices);
  const guessEffect = effectGuesser(statedEffects(options, earlier));
  const secrets = learnCredentials(new Secrets(), [options.agent, options.trigger, options.reset].join(" "));
  const budget = new Budget(options, prices, true);
  const name = scenarioFile ? stem(scenarioFile) : "recording";
  const notify = notifier(options, secrets);

  await resetData(options, { signal, secrets });
  options.onPlan?.(
    `Recording against ${baseUrl ? "the server that you named" : "the real API"}, with a budget of ${formatUsd(budget.maxCostUsd)}.`,
  );
  const recording = await budget.forTrial(async (trialBudget) => {
    const each = new Recording({ baseUrl, budget: trialBudget, prices, secrets, signal, notify });
    await (agent ? each.ofAgent(agent) : each.atPort(port, onListening));
    return each;
  });

  const transcripts = recording.transcripts();
  const tally = new LogTally({ name, prices, keepsText: false });
  // A request that never got its response would not be in a log of the same traffic.
  for (const transcript of transcripts)
    tally.add(onlyResponses(rowsOf(transcript, guessEffect, false), ({ request }) => request.endMs !== null));
  const app = recordedApp(transcripts, Boolean(agent) && !recording.stopped, guessEffect);
  const { effects, finals } = app;
  const trace = recording.build((call) => {
    const { effect = null, unsure } = effects.get(call.name) ?? {};
    return { input: null, expected: null, effect: unsure ? null : effect, isFinal: finals.has(call) || undefined };
  });
  const report = summariseRecording(summariseLogs(tally), withoutQuotes(trace, secrets, notify), name);
  const { summary } = report;
  const silence =
    !trace.requests.length &&
    !recording.stopped &&
    `No model request came. The app must take its API's address from ${URL_VARIABLES}.`;
  summary.stopped = present([recording.stopped, silence]).join("\n") || undefined;
  summary.spentUsd = spentUsd(budget);
  summary.notes.push(...budget.notes());
  const saved = scenarioFile && agent ? savedAgent(agent, scenarioFile, secrets) : undefined;
  if (scenarioFile && trace.requests.length) {
    const played = app.transcripts.slice(recording.startUpConversations).filter(({ steps }) => steps.length);
    await saveScenario(
      scenarioFile,
      { ...app, played, secrets, stopped: recording.stopped, earlier, agent: saved?.agent, keepsText: options.text },
      report,
      options,
    );
    if (summary.scenarioFile && saved?.unset.length)
      summary.notes.push(
        `The secrets in your commands were not saved. Set ${listOf(saved.unset)} before you run the gate.`,
      );
  }
  if (summary.scenarioFile) {
    summary.next = `abreast gate ${shellQuoted(summary.scenarioFile)}${writesCalled(app).length ? " --allow-writes" : ""}`;
    if (!agent && !earlier?.agent)
      summary.notes.push(`Add "agent: { command: … }" to ${summary.scenarioFile}, so that a gate can start your app.`);
  }
  await writeOutputs(report, reports);
  return report;
}

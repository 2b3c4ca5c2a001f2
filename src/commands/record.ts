import { Recording } from "../agent/recording.js";
import { effectGuesser, type StatedEffects } from "../analysis/log/effects.js";
import { summariseLogs } from "../analysis/log/summarise.js";
import { LogTally } from "../analysis/log/tally.js";
import { type RecordingSummary, summariseRecording } from "../analysis/recording.js";
import type { Report } from "../analysis/report.js";
import { learnCredentials } from "../api/credentials.js";
import { priceList } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { formatUsd } from "../base/format.js";
import { present } from "../base/lists.js";
import { Secrets } from "../base/secrets.js";
import { Budget } from "../budget/budget.js";
import { URL_VARIABLES } from "../gateway/environment.js";
import type { ProxyOptions } from "../gateway/proxy-backend.js";
import type { Server } from "../gateway/server.js";
import { finalCalls, guessEffects } from "../init/recorded-tools.js";
import { Transcript } from "../init/transcript.js";
import { OpenConversations } from "../logs/conversation.js";
import { HttpLogReader } from "../logs/http-log.js";
import { checkOutputs, checkWritable, writeOutputs } from "../report/outputs.js";
import { notifier } from "../run/notices.js";
import { agentCommandOf, checkPort, checkValues, type MeasureOptions } from "../run/options.js";
import { spentUsd } from "../run/spending.js";
import { stem } from "../scenario/load.js";
import { withoutQuotes } from "../trace/redact.js";
import { earlierRecording, saveScenario, statedEffects } from "./recorded-scenario.js";

type Shared = "agent" | "ready" | "trigger" | "agentTimeoutMs" | "baseUrl" | "maxCost" | "requestCap" | "prices";

/** Each option matches the flag of the same name. */
export interface RecordOptions
  extends StatedEffects,
    Pick<MeasureOptions, Shared | "out" | "signal" | "onPlan" | "onNotice"> {
  /** In place of `agent`: records what comes to this port, until `signal` aborts. */
  port?: number;
  /** Gets the address for the app, when `port` is given. */
  onListening?: (server: Pick<Server, "url" | "env">) => void;
}

const isScenarioFile = (path: string): boolean => /\.ya?ml$/i.test(path);

function check(options: RecordOptions): { scenarioFile?: string; reports: string[] } {
  const { agent, port, out = [] } = options;
  checkValues(options);
  checkPort(port);
  if ((agent === undefined) === (port === undefined))
    throw new InputError(
      "record needs either --agent COMMAND, which starts your app, or --port, for one that you start.",
    );
  const [scenarioFile, second] = out.filter(isScenarioFile);
  if (second) throw new InputError(`--out names two scenarios, ${scenarioFile} and ${second}. Name one.`);
  const reports = out.filter((path) => !isScenarioFile(path));
  checkOutputs(reports, [scenarioFile, options.prices], "record");
  if (scenarioFile) checkWritable(scenarioFile);
  return { scenarioFile, reports };
}

/** `record`: runs an app once against the real API, says where its time went, and writes a scenario that plays it. */
export async function recordApp(options: RecordOptions): Promise<Report<RecordingSummary>> {
  const { agent, port = 0, baseUrl, signal, onListening = () => {} } = options;
  const { scenarioFile, reports } = check(options);
  const earlier = scenarioFile ? await earlierRecording(scenarioFile) : undefined;
  const prices = priceList(options.prices);
  const guessEffect = effectGuesser(statedEffects(options, earlier));
  const secrets = learnCredentials(new Secrets());
  const budget = new Budget(options, prices, true);
  const name = scenarioFile ? stem(scenarioFile) : "recording";

  // The traffic goes through the log reader too, so that its totals and candidates are those of `analyze`.
  const tally = new LogTally({ name, prices, guessEffect, keepsText: false });
  const logged = new OpenConversations((place) => tally.listen(place), prices);
  const log = new HttpLogReader({ conversations: logged, found: () => {} });
  const transcript = new Transcript();
  const onResponse: ProxyOptions["onResponse"] = (
    { http, wire, body, recording },
    { status, endMs, reply, body: response },
  ) => {
    const { traced, conversation } = recording.exchange.recorded;
    const startMs = (traced.startMs ?? 0) + (traced.pausedMs ?? 0);
    transcript.addReply(recording.exchange, reply);
    const exchange = { path: http.path, request: body, response, status, startMs, endMs };
    // The app's response goes out first.
    setImmediate(() =>
      log.addRead(exchange, wire, status < 300 ? reply : null, http.body.length, `conversation ${conversation.number}`),
    );
  };
  const notify = notifier(options, secrets);

  options.onPlan?.(`Recording against the real API, with a budget of ${formatUsd(budget.maxCostUsd)}.`);
  const recording = await budget.forTrial(async (trialBudget) => {
    const listeners = { notify, onResponse, onRequest: transcript.addRequest.bind(transcript) };
    const each = new Recording({ baseUrl, budget: trialBudget, prices, secrets, signal, ...listeners });
    await (agent ? each.ofAgent(agentCommandOf({ ...options, agent })) : each.atPort(port, onListening));
    return each;
  });
  await new Promise(setImmediate);
  logged.closeAll();

  const finals = finalCalls(transcript, Boolean(agent) && !recording.stopped);
  const effects = guessEffects(transcript, finals, guessEffect);
  const trace = recording.build((call) => {
    const { effect = null, unsure } = effects.get(call.name) ?? {};
    return { input: null, expected: null, effect: unsure ? null : effect, isFinal: finals.has(call) || undefined };
  });
  const files = { files: { read: 1, passedOver: 0, leftOut: [] }, skipped: { count: 0, first: [] } };
  const logReport = summariseLogs(tally, { ...files, logs: [], formats: new Set(), repeats: 0, notes: new Set() });
  const report = summariseRecording(logReport, withoutQuotes(trace, secrets, notify), name);
  const { summary } = report;
  const silence =
    !trace.requests.length && `No model request came. The app must take its API's address from ${URL_VARIABLES}.`;
  summary.stopped = present([recording.stopped, silence]).join("\n") || undefined;
  summary.spentUsd = spentUsd(budget);
  summary.notes.push(...budget.notes());
  if (scenarioFile) {
    const conversations = [...transcript.conversations.values()].filter(
      ({ first, recorded }) => first && recorded.number >= recording.startUpConversations,
    );
    await saveScenario(
      scenarioFile,
      { transcript, conversations, finals, effects, secrets, stopped: recording.stopped, earlier },
      report,
    );
  }
  await writeOutputs(report, reports);
  return report;
}

import { InputError } from "../base/errors.js";
import { URL_VARIABLES } from "../gateway/environment.js";
import { printable } from "../report/text.js";
import {
  agentFlags,
  BUDGET_FLAGS,
  defineCommand,
  EFFECT_FLAGS,
  inGroup,
  json,
  REPORT_FORMATS,
  repeatable,
  reset,
  whole,
} from "./command.js";
import { EXIT, exportLines, finish, messageText } from "./io.js";

export const record = defineCommand({
  name: "record",
  takes: "",
  summary: "Run your app once on the real API, see where its time goes, and write a scenario",
  details: [
    `This spends money, up to --max-cost, and the app's tools really run. The app needs no change, as long as it takes its API's address from ${URL_VARIABLES}.`,
    'The scenario plays the same conversations again from a mock, so that "abreast gate" can test the app for free.',
  ],
  flags: {
    ...inGroup("Your app:", {
      ...agentFlags("no limit"),
      reset,
      port: whole("In place of --agent: record what comes to this port, until Ctrl-C"),
      ...EFFECT_FLAGS,
      text: {
        type: "boolean",
        describe: "Keep the tools' results and definitions in the scenario, as the built-in loop needs",
      },
    }),
    ...inGroup("The API:", BUDGET_FLAGS),
    details: { type: "boolean", describe: "Also print the tables" },
    json,
    out: repeatable(`Write the scenario (.yaml), or a report: ${REPORT_FORMATS}`),
  },
  examples: [
    ['--agent "npm start" --out app.yaml', "Record a program, or a test suite"],
    ["--out app.yaml", "Record it again, and keep your edits"],
    ["--port 4010 --out app.yaml", "Record a server that you start yourself"],
  ],
  async run(names, flags, io) {
    if (names.length) throw new InputError(`record takes no scenario. To write ${names[0]}, give --out ${names[0]}.`);
    const { recordApp } = await import("../commands/record.js");
    const say = (text: string): unknown => io.stderr.write(`${messageText(io, text)}\n`);
    const report = await recordApp({
      ...flags,
      agentTimeoutMs: flags.agentTimeout,
      signal: io.interrupts(),
      onPlan: say,
      onNotice: say,
      onListening({ url, env }) {
        const text = `Listening on ${url}\nStart your app with these set:\n\n${exportLines(env)}\n\nCtrl-C ends the recording.\n\n`;
        (flags.json ? io.stderr : io.stdout).write(text);
      },
    });
    const { next, stopped, conversationCount } = report.summary;
    if (!conversationCount && !flags.json) {
      say(stopped ?? "No model request was answered.");
      return EXIT.noAnswer;
    }
    const code = finish(io, report, flags, !flags.details);
    // A line that is wrapped could not be pasted.
    if (next && !flags.json) io.stdout.write(`\nNext: ${printable(next)}\n`);
    return code;
  },
});

#!/usr/bin/env node
import { codeOf, messageOf } from "../base/errors.js";
import { EXIT, type ExitCode, type Io } from "./io.js";
import { main, reportBug } from "./main.js";

const writeOut = process.stdout.write.bind(process.stdout);
// What a scenario's module or its tools print must not mix with the results.
process.stdout.write = process.stderr.write.bind(process.stderr);

const io: Io = {
  stdout: { write: writeOut, isTTY: process.stdout.isTTY, columns: process.stdout.columns },
  stderr: process.stderr,
  env: process.env,
  interrupts() {
    const controller = new AbortController();
    let firstSignalMs = 0;
    const onSignal = (): void => {
      // One Ctrl-C can arrive twice, from the terminal and from npm. Only a later one forces an exit.
      if (controller.signal.aborted && performance.now() - firstSignalMs > 500) process.exit(EXIT.noAnswer);
      firstSignalMs ||= performance.now();
      controller.abort();
    };
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, onSignal);
    return controller.signal;
  },
};

let outputFailure: ExitCode | undefined;
process.stdout.on("error", (error) => {
  // A reader such as head may close the pipe early. The command still finishes, with its usual exit code.
  if (codeOf(error) === "EPIPE") return;
  process.stderr.write(`Cannot write the output: ${messageOf(error)}\n`);
  outputFailure = EXIT.badInput;
});
process.stderr.on("error", () => {});
process.on("uncaughtException", (error) => process.exit(reportBug(io, error)));

const code = await main(process.argv.slice(2), io);
await Promise.all([writeOut, process.stdout.write].map((write) => new Promise((resolve) => write("", resolve))));
// A tool that timed out, or a scenario's module, may still hold the process open.
setImmediate(() => process.exit(outputFailure ?? code));

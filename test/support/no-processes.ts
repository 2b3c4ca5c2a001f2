import { ChildProcess } from "node:child_process";

// Keeps the quick tests quick.
ChildProcess.prototype.spawn = () => {
  throw new Error("This test starts a process. Move it to a file that is named NAME.process.test.ts.");
};

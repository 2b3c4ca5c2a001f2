import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { atExitOrSooner } from "../base/child-process.js";

/** A JSON file or, without content, a free path for a folder. It is removed when the process exits at the latest. */
export class TemporaryPath {
  readonly path: string;
  readonly remove = (): void => {};

  constructor(content?: unknown) {
    this.path = resolve(tmpdir(), `abreast-${randomUUID()}${content ? ".json" : ""}`);
    try {
      if (content) writeFileSync(this.path, JSON.stringify(content), { flag: "wx", mode: 0o600 });
    } catch {
      // Most agents never read the file, and must work without a temporary folder. A client names the missing path.
      return;
    }
    this.remove = atExitOrSooner(() => rmSync(this.path, { force: true, recursive: true }));
  }
}

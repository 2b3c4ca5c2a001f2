import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";

const written = new Set<ConfigFile>();

function removeAll(): void {
  for (const file of written) file.remove();
}

/** A temporary JSON file, which is removed when the process exits at the latest. */
export class ConfigFile {
  readonly path = resolve(tmpdir(), `abreast-mcp-${randomUUID()}.json`);

  constructor(content: unknown) {
    try {
      writeFileSync(this.path, JSON.stringify(content), { flag: "wx", mode: 0o600 });
    } catch {
      // Most agents never read the file, and must work without a temporary folder. A client names the missing path.
      return;
    }
    if (written.add(this).size === 1) process.on("exit", removeAll);
  }

  remove(): void {
    if (!written.delete(this)) return;
    if (!written.size) process.off("exit", removeAll);
    rmSync(this.path, { force: true });
  }
}

import { join } from "node:path";

export const probeAgent = (words) => `"${process.execPath}" "${join(import.meta.dirname, "probe-agent.mjs")}" ${words}`;

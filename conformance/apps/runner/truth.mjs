// What an app's tools really did, from their own log.
import { existsSync, readFileSync } from "node:fs";

export const readLog = (path) =>
  existsSync(path)
    ? readFileSync(path, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
    : [];

const overlap = (a, b) => a !== b && a.start < b.end && b.start < a.end;

/** A race is a write beside any other tool. Reads are serial when an agent has several and none of them overlap. */
export function faultsOf(log) {
  const races = log.some((a) => a.effect === "write" && log.some((b) => overlap(a, b)));
  const isSerial = [...new Set(log.map(({ agent }) => agent))].some((agent) => {
    const reads = log.filter((entry) => entry.agent === agent && entry.effect === "read");
    return reads.length > 1 && !reads.some((a) => reads.some((b) => overlap(a, b)));
  });
  return [...(races ? ["write-race"] : []), ...(isSerial ? ["ran-serially"] : [])];
}

export const describe = (faults) =>
  `${faults.includes("write-race") ? "writes race" : "writes in turn"}, reads ${faults.includes("ran-serially") ? "one at a time" : "overlap"}`;

export const refusals = (log) =>
  [...new Set(log.filter(({ ok }) => !ok).map(({ tool }) => tool))].map((tool) => `${tool} refused its input.`);

import { readFileSync } from "node:fs";

/** Reads the built script or styles. The path works because this file and the bundles are both two folders deep. */
export function pageAsset(name: "script.js" | "styles.css"): string {
  return readFileSync(new URL(`../../dist/page/${name}`, import.meta.url), "utf8");
}

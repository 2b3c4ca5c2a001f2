import { readFileSync } from "node:fs";

/** The page's script or styles, as built. This file and the bundles both stand two folders below the package's root. */
export function pageAsset(name: "script.js" | "styles.css"): string {
  return readFileSync(new URL(`../../dist/page/${name}`, import.meta.url), "utf8");
}

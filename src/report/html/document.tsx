import { hash } from "node:crypto";
import type { Report } from "../../analysis/report.js";
import { pageAsset } from "../page-assets.js";
import { panelsOf } from "../panels.js";
import { markupOf } from "./byte-budget.js";
import { tabTitleOf } from "./headline.js";
import { Page } from "./page.js";
import { embeddedJson, TrialPicker } from "./trial-picker.js";

/** The page is one self-contained file. Its content security policy stops it from loading anything else. */
export function renderHtml(report: Report): string {
  const panels = panelsOf(report);
  const picker = new TrialPicker(report, panels);
  const script = pageAsset("script.js");
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${hash("sha256", script, "base64")}'`,
    // Bars are placed by style attributes, which no hash can cover.
    "style-src 'unsafe-inline'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return [
    "<!doctype html>",
    '<html lang="en">',
    "<head>",
    '<meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    // Without an icon of its own, a page that is served makes the browser ask for one.
    '<link rel="icon" href="data:,">',
    markupOf(<title>{tabTitleOf(report.summary, panels)}</title>),
    `<style>${pageAsset("styles.css")}</style>`,
    "</head>",
    "<body>",
    markupOf(<Page summary={report.summary} panels={panels} picker={picker} />),
    `<script type="application/json" id="gallery">${embeddedJson(picker.gallery)}</script>`,
    `<script>${script}</script>`,
    "</body>",
    "</html>",
    "",
  ].join("\n");
}

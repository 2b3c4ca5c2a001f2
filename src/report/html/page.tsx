import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { VNode } from "preact";
import { renderToString } from "preact-render-to-string";
import type { Report } from "../../analysis/report.js";
import { clip, plural } from "../../base/format.js";
import { PACKAGE_ROOT } from "../../scenario/load.js";
import { type Block, itemBlocks, noteItem, paragraph, type ReportLayout, type Section } from "../blocks.js";
import { layOut } from "../kinds/index.js";
import { printable, withoutFullStop } from "../text.js";
import { Blocks, limited, ofType, Picker, pageBlocks } from "./blocks.js";
import { TrialPicker } from "./gallery.js";
import { keptTogether } from "./inline.js";

const MAX_LENGTHS = { subject: 200, headline: 600, source: 4000 };

type SectionPart = Block & { type: "part" };

/** Shows the main result, the verdict, the source of the numbers, and their caveats. */
function Header({ layout }: { layout: ReportLayout }): VNode {
  const {
    subject,
    badge,
    headline: [first = "", ...rest],
    lead,
    source,
    stopped,
    notes,
    areNotesFolded,
  } = layout;
  const blocks = itemBlocks(notes.map(noteItem));
  const title = `${plural(notes.length, "note")} on what these figures leave out or assume`;
  return (
    <header>
      <p class="masthead">
        <b>abreast</b> <span>{clip(subject, MAX_LENGTHS.subject)}</span>
      </p>
      {badge && (
        <p class={`verdict ${badge.tone}`}>
          {badge.mark} {badge.word}
        </p>
      )}
      <h1>
        {keptTogether(clip(first, MAX_LENGTHS.headline))}
        {rest.length > 0 && <small> {keptTogether(clip(rest.join(" "), MAX_LENGTHS.headline))}</small>}
      </h1>
      {lead && <p>{lead}</p>}
      <p class="source">
        {source.label && <b>{source.label}</b>} {clip(source.text, MAX_LENGTHS.source)}
      </p>
      {stopped && <p class="warn">{clip(stopped, MAX_LENGTHS.source)}</p>}
      <Blocks blocks={areNotesFolded ? [{ type: "fold", title, blocks }] : blocks} />
    </header>
  );
}

function SectionView({
  section: { id, title, partNoun, ifEmpty },
  parts,
}: {
  section: Section;
  parts: SectionPart[];
}): VNode {
  const blocks = parts.length ? parts.flatMap((part) => part.blocks) : [paragraph(ifEmpty ?? "", "faint")];
  return (
    <section id={id} tabIndex={-1}>
      <h2>{title}</h2>
      {partNoun ? limited(parts, partNoun, (part) => <Blocks blocks={part.blocks} />) : <Blocks blocks={blocks} />}
    </section>
  );
}

function Sections({ sections, parts }: { sections: Section[]; parts: SectionPart[] }): VNode[] {
  const all = sections.map((section) => ({
    section,
    parts: parts.filter((part) => part.section.id === section.id).sort((a, b) => (a.rank ?? 0) - (b.rank ?? 0)),
  }));
  const filled = all.filter(({ parts }) => parts.length);
  const empty = all.filter(({ section, parts }) => !parts.length && section.ifEmpty);
  return [...filled, ...empty].map((props) => <SectionView {...props} />);
}

/** A tab shows only the start of a title, so the verdict comes first. */
function tabTitleOf({ badge, headline: [first = ""], subject }: ReportLayout): string {
  const mark = badge ? `${badge.mark} ${badge.isInHeadline ? "" : `${badge.word}: `}` : "";
  return `${mark}${clip(withoutFullStop(first), MAX_LENGTHS.headline)} · ${clip(subject, MAX_LENGTHS.subject)} · abreast`;
}

/** Our own markup has no control characters, so escaping the whole string changes only text from outside. */
const markupOf = (node: VNode): string => printable(renderToString(node));

const pageAsset = (name: string): string => readFileSync(join(PACKAGE_ROOT, "dist/page", name), "utf8");

/** The page is one self-contained file. Its content security policy stops it from loading anything else. */
export function renderHtml(report: Report): string {
  const layout = layOut(report);
  const parts = ofType(pageBlocks(layout.blocks), "part").filter(({ blocks }) => blocks.length);
  const drawn = ofType(pageBlocks(parts.flatMap(({ blocks }) => blocks)), "waterfall");
  const picker = new TrialPicker(
    drawn.map(({ waterfall }) => waterfall),
    drawn.find(({ isLeading }) => isLeading)?.waterfall,
  );
  const main = (
    <Picker.Provider value={picker}>
      <main>
        <Header layout={layout} />
        <Sections sections={layout.sections} parts={parts} />
      </main>
    </Picker.Provider>
  );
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
    markupOf(<title>{tabTitleOf(layout)}</title>),
    `<style>${pageAsset("styles.css")}</style>`,
    "</head>",
    "<body>",
    markupOf(main),
    `<script type="application/json" id="gallery">${picker.json()}</script>`,
    `<script>${script}</script>`,
    "</body>",
    "</html>",
    "",
  ].join("\n");
}

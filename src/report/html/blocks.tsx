import { sum } from "d3-array";
import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";
import { plural } from "../../base/format.js";
import { groupBy } from "../../base/lists.js";
import type { Block, Cell, Column, FindingItem, Frame, Link, ListItem, Table } from "../blocks.js";
import { ChartView } from "./charts.js";
import { fragmentOf, type TrialPicker } from "./gallery.js";
import { breakable, withCode, withFlags } from "./inline.js";
import { Still } from "./waterfall.js";

/** Renders blocks as HTML. */

/** The most that a page holds of each. A part is a set-up's share of a section, or its evidence for a finding. */
const MAX = { rows: 500, items: 200, parts: 100 };
const MAX_UNWRAPPED_LENGTH = 20;
const PHONE_CHARACTERS = 42;

export const Picker = createContext(undefined as unknown as TrialPicker);

function LeftOut({ count, noun }: { count: number; noun: string }): VNode | null {
  if (count <= 0) return null;
  return (
    <p class="left-out">Left out to keep this page small: {plural(count, noun)}. The .json output has everything.</p>
  );
}

export function limited<Each>(all: Each[], noun: string, draw: (each: Each) => VNode, max = MAX.parts): VNode[] {
  return [...all.slice(0, max).map(draw), <LeftOut count={all.length - max} noun={noun} />];
}

/** Without the script, the link leads to the one waterfall that is drawn. If its trial is not held, it is plain text. */
function Linked({ link, children }: { link: Link | undefined; children: ComponentChildren }): ComponentChildren {
  const picker = useContext(Picker);
  const view = link && picker.viewOf(link);
  if (!view) return children;
  return (
    <a href="#waterfall" data-fragment={fragmentOf(view)}>
      {children}
    </a>
  );
}

function SeeTrial({ link }: { link: Link }): VNode | null {
  const noun = link.waterfall.nouns.trial;
  const trial = link.trial !== undefined && noun !== "recording" && `${noun} ${link.trial}`;
  if (useContext(Picker).viewOf(link)) return <Linked link={link}>See {trial || "the waterfall"}</Linked>;
  return trial ? <span class="faint">First seen in {trial}, which this page does not hold.</span> : null;
}

function moreOf({ more = [] }: ListItem): ComponentChildren[] {
  return more.map(({ label, text }) => [label && <b>{label}: </b>, withCode(text)]);
}

function ItemView({ item }: { item: ListItem }): VNode {
  const { label, tone, text, code, link } = item;
  return (
    <p class="item">
      <b class={tone}>
        <Linked link={link}>{label}</Linked>
      </b>{" "}
      <span>
        {code === "all" ? <code>{text}</code> : code ? withCode(text) : withFlags(text)}
        {moreOf(item).map((line) => ["\n", line])}
      </span>
    </p>
  );
}

/** A finding that several set-ups share is listed once, with the evidence from each. */
function FindingView({ group }: { group: [FindingItem, ...FindingItem[]] }): VNode {
  const [first] = group;
  const evidence = ({ where, text, link }: FindingItem): VNode => (
    <p class="evidence">
      {where && <b>{where}: </b>}
      {text} {link && <SeeTrial link={link} />}
    </p>
  );
  return (
    <div class={`card finding is-${first.tone}`}>
      <h3>{first.topic}</h3>
      {limited(group, "arm", evidence)}
      {first.more && <p class="fix">{moreOf(first)}</p>}
    </div>
  );
}

function classOf({ kind, cells }: Column): string | undefined {
  if (kind === "number") return undefined;
  if (kind === "place") return "text place";
  return cells.some(({ text }) => text.length > MAX_UNWRAPPED_LENGTH) ? "text long" : "text";
}

/** The characters that a column needs if its heading and its texts wrap. */
function widthOf({ head, kind, cells }: Column): number {
  const parts = [...head.split(" "), ...cells.slice(0, MAX.rows).map(({ text }) => text)];
  return (
    2 +
    Math.min(
      kind === "number" ? Number.POSITIVE_INFINITY : MAX_UNWRAPPED_LENGTH,
      Math.max(...parts.map(({ length }) => length)),
    )
  );
}

function TableView({ table: { name, columns, isOrdered } }: { table: Table }): VNode {
  const classes = columns.map(classOf);
  const rows = [...(columns[0]?.cells.keys() ?? [])];
  // A number that is cut off at the edge of a phone reads as another number, so a wide table is stacked there.
  const isWide = sum(columns, widthOf) > PHONE_CHARACTERS;
  const cellView = ({ text, value, tone, link }: Cell, column: number): VNode => (
    <td class={classes[column]} data-value={value} data-head={isWide ? columns[column]?.head : undefined}>
      <Linked link={link}>
        {tone ? <b class={tone}>{text}</b> : columns[column]?.kind === "text" ? breakable(text) : text}
      </Linked>
    </td>
  );
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a wide table */}
      <div class="scrolls" tabIndex={0}>
        <table
          aria-label={name}
          class={isWide ? "stacks" : undefined}
          data-sortable={!isOrdered && rows.length > 1 ? "" : undefined}
        >
          <thead>
            <tr>
              {columns.map(({ head }, column) => (
                <th scope="col" class={classes[column]}>
                  {head}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, MAX.rows).map((row) => (
              <tr>{columns.map(({ cells }, column) => cellView(cells[row] as Cell, column))}</tr>
            ))}
          </tbody>
        </table>
      </div>
      <LeftOut count={rows.length - MAX.rows} noun="row" />
    </>
  );
}

function FrameView({ frame: { type, title, note, blocks, link, standsOut } }: { frame: Frame }): VNode {
  const head = [title, note && [" ", <span class={note.tone}>{note.text}</span>]];
  return type === "fold" ? (
    <details open={standsOut}>
      <summary>{head}</summary>
      <Blocks blocks={blocks} />
    </details>
  ) : (
    <div class={standsOut ? "card finding is-bad" : "card checks"}>
      <h3>{head}</h3>
      <div class="aligned">
        <Blocks blocks={blocks} />
      </div>
      {link && (
        <p>
          <SeeTrial link={link} />
        </p>
      )}
    </div>
  );
}

export function ofType<Type extends Block["type"]>(blocks: Block[], type: Type): (Block & { type: Type })[] {
  return blocks.filter((block): block is Block & { type: Type } => block.type === type);
}

export function pageBlocks(blocks: Block[]): Block[] {
  return blocks.flatMap((block) => (block.type === "page-only" ? pageBlocks(block.blocks) : block));
}

/** Neighbouring charts share a grid, findings are merged, and waterfalls share one explorer. */
const MERGED: Block["type"][] = ["chart", "findings", "waterfall"];

/** `run` is one block, or neighbours of a type that is merged. */
function BlockView({ run }: { run: [Block, ...Block[]] }): ComponentChildren {
  const [block] = run;
  const { gallery, missing } = useContext(Picker);
  switch (block.type) {
    case "heading":
      return <h3>{block.text}</h3>;
    case "text":
      return <p class={block.tone}>{block.text}</p>;
    case "items":
      return limited(block.items, "item", (item) => <ItemView item={item} />, MAX.items);
    case "findings": {
      const items = ofType(run, "findings").flatMap(({ items }) => items);
      return limited(
        groupBy(items, ({ topic }) => topic),
        "finding",
        (group) => <FindingView group={group} />,
      );
    }
    case "lines":
      return (
        <div class="card advice">
          <h3>{block.caption}</h3>
          <pre>{block.lines.join("\n")}</pre>
        </div>
      );
    case "table":
      return <TableView table={block} />;
    case "chart":
      return (
        <div class="charts">
          {ofType(run, "chart").map((chart) => (
            <ChartView chart={chart} />
          ))}
        </div>
      );
    case "waterfall":
      return <Still gallery={gallery} missing={missing} />;
    case "card":
    case "fold":
      return <FrameView frame={block} />;
    default:
      return <Blocks blocks={block.blocks} />;
  }
}

export function Blocks({ blocks }: { blocks: Block[] }): VNode[] {
  const runs: [Block, ...Block[]][] = [];
  for (const block of pageBlocks(blocks)) {
    const run = runs.at(-1);
    if (run?.[0].type === block.type && MERGED.includes(block.type)) run.push(block);
    else runs.push([block]);
  }
  return runs.map((run) => <BlockView run={run} />);
}

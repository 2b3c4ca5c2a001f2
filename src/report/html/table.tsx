import type { ComponentChildren, VNode } from "preact";
import { type Tone, VERDICTS } from "../blocks.js";
import { PLACE_HEAD } from "../log.js";
import type { Table } from "../tables.js";
import { BYTE_BUDGET, fitting, LeftOut } from "./byte-budget.js";
import { breakable } from "./inline.js";
import type { View } from "./view.js";
import { WaterfallLink } from "./waterfall-link.js";

const MAX_UNWRAPPED_LENGTH = 20;
/** The columns that pass judgement on their row, and the words that stand out there. */
const JUDGEMENTS = {
  heads: ["difference", "verdict"],
  tones: new Map<string, Tone>([
    ["worse", "bad"],
    ["better", "good"],
    ...Object.entries(VERDICTS).map(([verdict, { tone }]) => [verdict, tone] as const),
  ]),
};

export function withFirstColumn(
  { type, head, isText, rows }: Table,
  name: string,
  cell: (row: number) => string,
): Table {
  const longerRows = rows.map((cells, row) => [cell(row), ...cells]);
  return { type, head: [name, ...head], isText: [true, ...isText], rows: longerRows };
}

export interface TableProps {
  name: string;
  /** The page's script makes a table sortable, unless its rows only make sense in their order. */
  isOrdered?: boolean;
  /** The waterfall of each row, which its cell in `linkColumn` links to. */
  views?: (View | undefined)[];
  linkColumn?: number;
}

export function TableView({ table, name, isOrdered, views, linkColumn = 0 }: TableProps & { table: Table }): VNode {
  const classes = table.isText.map((isText, column) => {
    if (!isText) return undefined;
    if (table.head[column] === PLACE_HEAD) return "text place";
    return table.rows.some((cells) => (cells[column]?.length ?? 0) > MAX_UNWRAPPED_LENGTH) ? "text long" : "text";
  });
  const drawCell = (cell: string, column: number): ComponentChildren => {
    const tone = JUDGEMENTS.heads.includes(table.head[column] ?? "") && JUDGEMENTS.tones.get(cell);
    if (tone) return <b class={tone}>{cell}</b>;
    return classes[column] === "text long" ? breakable(cell) : cell;
  };
  const rows = fitting(table.rows, BYTE_BUDGET.list, (cells, row) => (
    <tr>
      {cells.map((cell, column) => (
        <td class={classes[column]}>
          <WaterfallLink view={column === linkColumn ? views?.[row] : undefined}>
            {drawCell(cell, column)}
          </WaterfallLink>
        </td>
      ))}
    </tr>
  ));
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a wide table */}
      <div class="scrolls" tabIndex={0}>
        <table
          aria-label={name}
          style={`--columns:${table.head.length - 1}`}
          data-sortable={!isOrdered && rows.length > 1 ? "" : undefined}
        >
          <thead>
            <tr>
              {table.head.map((head, column) => (
                <th scope="col" class={classes[column]}>
                  {head}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>{rows}</tbody>
        </table>
      </div>
      <LeftOut count={table.rows.length - rows.length} noun="row" />
    </>
  );
}

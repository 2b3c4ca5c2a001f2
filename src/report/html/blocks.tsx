import type { ComponentChildren, VNode } from "preact";
import type { Block, Item } from "../blocks.js";
import { PLACE_HEAD } from "../log.js";
import type { Table } from "../tables.js";
import { breakable } from "./breakable.js";
import { BYTE_BUDGET, Fitted, fitting, LeftOut } from "./byte-budget.js";
import type { View } from "./view.js";
import { WaterfallLink } from "./waterfall-link.js";

const MAX_UNWRAPPED_LENGTH = 20;

export function Section({ id, title, children }: { id: string; title: string; children: ComponentChildren }): VNode {
  return (
    <section id={id} tabIndex={-1}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function withFirstColumn(
  { type, head, isText, rows }: Table,
  name: string,
  cell: (row: number) => string,
): Table {
  const longerRows = rows.map((cells, row) => [cell(row), ...cells]);
  return { type, head: [name, ...head], isText: [true, ...isText], rows: longerRows };
}

interface TableProps {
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
  const rows = fitting(table.rows, BYTE_BUDGET.list, (cells, row) => (
    <tr>
      {cells.map((cell, column) => (
        <td class={classes[column]}>
          <WaterfallLink view={column === linkColumn ? views?.[row] : undefined}>
            {classes[column] === "text long" ? breakable(cell) : cell}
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

/** A fix has its code in backticks. */
export function withCode(fix: string): (string | VNode)[] {
  return fix.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code>{part}</code> : part));
}

interface ItemListProps extends Pick<TableProps, "views"> {
  items: Item[];
  bytes?: number;
}

export function ItemList({ items, views, bytes = BYTE_BUDGET.list }: ItemListProps): VNode {
  const draw = ({ label, tone, text, more }: Item, index: number): VNode => (
    <p class="item">
      <b class={tone}>
        <WaterfallLink view={views?.[index]}>{label}</WaterfallLink>
      </b>{" "}
      <span>
        {label === "Fix" ? withCode(text) : text}
        {more && withCode(`\n${more}`)}
      </span>
    </p>
  );
  return <Fitted items={items} bytes={bytes} noun="item" draw={draw} />;
}

/** Renders the same blocks as the terminal and Markdown do. */
export function Blocks({ blocks, name, ...tableProps }: TableProps & { blocks: Block[] }): VNode {
  let tableName = name;
  const draw = (block: Block): VNode => {
    switch (block.type) {
      case "heading":
        tableName = block.text;
        return <h3>{block.text}</h3>;
      case "text":
        return <p class={block.tone}>{block.text}</p>;
      case "table":
        return <TableView table={block} name={tableName} {...tableProps} />;
      case "items":
        return <ItemList items={block.items} />;
    }
  };
  return <Fitted items={blocks} bytes={BYTE_BUDGET.comparison} noun="part" draw={draw} />;
}

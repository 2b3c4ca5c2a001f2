import type { ComponentChildren, VNode } from "preact";
import type { Block, Item } from "../blocks.js";
import type { Table } from "../tables.js";
import { BYTE_BUDGET, Fitted, fitting, LeftOut } from "./byte-budget.js";

const MAX_UNWRAPPED_LENGTH = 20;

export function Section({ id, title, children }: { id: string; title: string; children: ComponentChildren }): VNode {
  return (
    <section id={id} tabIndex={-1}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** The page's script makes a table sortable, unless `isOrdered` says that its rows only make sense in their order. */
export function TableView({ table, name, isOrdered }: { table: Table; name: string; isOrdered?: boolean }): VNode {
  const classes = table.isText.map((isText, column) => {
    if (!isText) return undefined;
    return table.rows.some((cells) => (cells[column]?.length ?? 0) > MAX_UNWRAPPED_LENGTH) ? "text long" : "text";
  });
  const rows = fitting(table.rows, BYTE_BUDGET.list, (cells) => (
    <tr>
      {cells.map((cell, column) => (
        <td class={classes[column]}>{cell}</td>
      ))}
    </tr>
  ));
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a wide table */}
      <div class="scrolls" tabIndex={0}>
        <table aria-label={name} data-sortable={!isOrdered && rows.length > 1 ? "" : undefined}>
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

export function ItemList({ items, bytes = BYTE_BUDGET.list }: { items: Item[]; bytes?: number }): VNode {
  const draw = ({ label, tone, text, more }: Item): VNode => (
    <p class="item">
      <b class={tone}>{label}</b> <span>{more ? `${text}\n${more}` : text}</span>
    </p>
  );
  return <Fitted items={items} bytes={bytes} noun="item" draw={draw} />;
}

/** Renders the same blocks as the terminal and Markdown do. */
export function Blocks({ blocks, name, isOrdered }: { blocks: Block[]; name: string; isOrdered?: boolean }): VNode {
  let tableName = name;
  const draw = (block: Block): VNode => {
    switch (block.type) {
      case "heading":
        tableName = block.text;
        return <h3>{block.text}</h3>;
      case "text":
        return <p class={block.tone}>{block.text}</p>;
      case "table":
        return <TableView table={block} name={tableName} isOrdered={isOrdered} />;
      case "items":
        return <ItemList items={block.items} />;
    }
  };
  return <Fitted items={blocks} bytes={BYTE_BUDGET.comparison} noun="part" draw={draw} />;
}

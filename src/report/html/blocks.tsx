import type { ComponentChildren, VNode } from "preact";
import type { Block, Item } from "../blocks.js";
import type { Table } from "../tables.js";
import { BYTE_BUDGET, Fitted } from "./byte-budget.js";
import { withCode, withFlags } from "./inline.js";
import { type TableProps, TableView } from "./table.js";
import { WaterfallLink } from "./waterfall-link.js";

export function Section({ id, title, children }: { id: string; title: string; children: ComponentChildren }): VNode {
  return (
    <section id={id} tabIndex={-1}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

interface ItemListProps extends Pick<TableProps, "views"> {
  items: Item[];
  bytes?: number;
  /** Whether the texts have code in backticks, as a fix does. */
  hasCode?: boolean;
}

export function ItemList({ items, views, hasCode, bytes = BYTE_BUDGET.list }: ItemListProps): VNode {
  const draw = ({ label, tone, text, more }: Item, index: number): VNode => (
    <p class="item">
      <b class={tone}>
        <WaterfallLink view={views?.[index]}>{label}</WaterfallLink>
      </b>{" "}
      <span>
        {hasCode ? withCode(text) : withFlags(text)}
        {more && withCode(`\n${more}`)}
      </span>
    </p>
  );
  return <Fitted items={items} bytes={bytes} noun="item" draw={draw} />;
}

interface BlocksProps extends Omit<TableProps, "views"> {
  blocks: Block[];
  viewsOf?: (table: Table) => TableProps["views"];
}

/** Renders the same blocks as the terminal and Markdown do. */
export function Blocks({ blocks, name, viewsOf, ...tableProps }: BlocksProps): VNode {
  let tableName = name;
  const draw = (block: Block): VNode => {
    switch (block.type) {
      case "heading":
        tableName = block.text;
        return <h3>{block.text}</h3>;
      case "text":
        return <p class={block.tone}>{block.text}</p>;
      case "table":
        return <TableView table={block} name={tableName} views={viewsOf?.(block)} {...tableProps} />;
      case "items":
        return <ItemList items={block.items} />;
    }
  };
  return <Fitted items={blocks} bytes={BYTE_BUDGET.comparison} noun="part" draw={draw} />;
}

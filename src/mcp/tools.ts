import type { CallToolResult, Tool } from "@modelcontextprotocol/client";
import type { Secrets } from "../base/secrets.js";

/** Reads a server's tools and their results. */

export type McpTool = Tool;

export function isReadOnly({ annotations }: Pick<McpTool, "annotations">): boolean {
  return annotations?.readOnlyHint === true;
}

/** One tool for each name, with no credential in its description or schema, since those are saved in run files. */
export function distinctTools(listed: McpTool[], credentials: Secrets): McpTool[] {
  // If a name is listed twice, either tool may be the one that runs. So one that may write comes last, and is kept.
  const byName = new Map([...listed, ...listed.filter((tool) => !isReadOnly(tool))].map((tool) => [tool.name, tool]));
  // A name must stay as it is, even if a password is the same word.
  return Array.from(byName, ([name, tool]) => ({ ...credentials.redactAll(tool), name }));
}

export function textOf({ content = [], structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource" && "text" in part.resource) return part.resource.text;
    return part.type === "resource_link" ? part.uri : `[${part.type}]`;
  });
  return parts.length || structuredContent === undefined ? parts.join("\n") : JSON.stringify(structuredContent);
}

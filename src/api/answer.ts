import type { Stop } from "../trace/trace.js";
import type { Reply } from "./wire.js";

/** How a whole response ended. A model that ends its turn with nothing to say has not answered. */
export function stopOf({ stop, parts }: Reply): Stop {
  if (stop !== "end" && stop !== "tool_use") return stop;
  const hasContent = parts.some((part) => part.type === "call" || (part.type === "text" && part.text.trim()));
  return hasContent ? stop : "empty";
}

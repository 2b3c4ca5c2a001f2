// Writes the JSON Schema that editors use for scenario files.
import { writeFileSync } from "node:fs";
import { scenarioJsonSchema } from "../src/scenario/schema.js";

writeFileSync("scenario.schema.json", `${JSON.stringify(scenarioJsonSchema(), null, 2)}\n`);

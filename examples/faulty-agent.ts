import Anthropic from "@anthropic-ai/sdk";
import { converse, oneByOne } from "./loop.ts";
import { taskFromEnvironment } from "./task.ts";

console.log(await converse(new Anthropic(), await taskFromEnvironment(), oneByOne));

import Anthropic from "@anthropic-ai/sdk";
import { converse, readsTogether } from "./loop.ts";
import { taskFromEnvironment } from "./task.ts";

console.log(await converse(new Anthropic(), await taskFromEnvironment(), readsTogether));

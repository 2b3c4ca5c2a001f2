export * from "../../dist/types/index.js";
export * from "../../dist/types/tools.js";

// The built library. This folder is a package of its own, so it cannot import it by name.
export * from "../../dist/lib/index.js";
export * from "../../dist/lib/tools.js";

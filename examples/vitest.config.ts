import { defineConfig } from "vitest/config";

// The example needs no settings. Without this file, vitest would take those of the folder above.
export default defineConfig({});

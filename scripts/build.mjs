// Builds dist/: the command, the library, the MCP relay, the HTML report's script and styles, and their licences.
import { appendFileSync, chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const peers = Object.keys(peerDependencies);
const shared = {
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  metafile: true,
  legalComments: "none",
  logLevel: "warning",
  alias: {
    // Its default entry is CommonJS, from which nothing unused can be left out.
    "@smithy/eventstream-codec": "@smithy/eventstream-codec/dist-es/index.js",
  },
  // Some bundled packages are CommonJS, and require Node's own modules.
  banner: {
    js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);',
  },
};

/** Drops the imports of Node's modules that a shared file needs only for its other exports. */
const unusedNodeModules = {
  name: "unused-node-modules",
  setup: ({ onResolve }) => onResolve({ filter: /^node:/ }, () => ({ external: true, sideEffects: false })),
};

for (const folder of ["dist/cli", "dist/lib", "dist/logs", "dist/mcp", "dist/page", "dist/preload"])
  rmSync(folder, { recursive: true, force: true });
const [page, ...programs] = await Promise.all([
  // What every HTML report carries inside it.
  build({
    entryPoints: { script: "src/report/html/browser/main.tsx", styles: "src/report/html/styles/index.css" },
    outdir: "dist/page",
    bundle: true,
    minify: true,
    target: ["chrome123", "firefox120", "safari17.5"],
    metafile: true,
    legalComments: "none",
    logLevel: "warning",
  }),
  // The command bundles all that a mock run needs, which is most of why it starts quickly.
  build({
    ...shared,
    entryPoints: { abreast: "src/cli/bin.ts" },
    outdir: "dist/cli",
    // tinypool starts its threads from files of its own.
    external: ["openai", "jiti", "tinypool", ...peers],
    minifyWhitespace: true,
    minifySyntax: true,
  }),
  // The library shares the SDKs and msw with the program that imports it.
  build({
    ...shared,
    entryPoints: ["src/index.ts", "src/msw.ts"],
    outdir: "dist/lib",
    external: [...Object.keys(dependencies), ...peers],
  }),
  // This goes into users' apps, on any runtime, so it imports nothing.
  build({
    entryPoints: ["src/tools.ts"],
    outdir: "dist/lib",
    bundle: true,
    format: "esm",
    platform: "neutral",
    target: "es2023",
    metafile: true,
    logLevel: "warning",
    plugins: [unusedNodeModules],
  }),
  // Every Node that an app starts loads this, however old it is. As CommonJS it also reaches the app's threads.
  build({
    entryPoints: { node: "src/preload/index.ts" },
    outdir: "dist/preload",
    outExtension: { ".js": ".cjs" },
    bundle: true,
    platform: "node",
    target: "node16",
    metafile: true,
    logLevel: "warning",
  }),
  // An MCP client starts this, for the command and for the library alike.
  build({ ...shared, entryPoints: ["src/gateway/mcp/relay.ts"], outdir: "dist/mcp", banner: {} }),
  // Both also start this, in threads that read large logs. It never loads an SDK.
  build({
    ...shared,
    entryPoints: { worker: "src/commands/log-rows.ts" },
    outdir: "dist/logs",
    external: [...Object.keys(dependencies).filter((name) => name !== "zod"), ...peers],
    splitting: false,
    minifyWhitespace: true,
  }),
]);
chmodSync("dist/cli/abreast.js", 0o755);

function licencesOf(builds) {
  const inputs = builds.flatMap(({ metafile }) =>
    Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs)),
  );
  const packages = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...packages].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license ?? "see below"})`,
      ...files.map((file) => readFileSync(join(folder, file), "utf8").trim()),
    ].join("\n\n");
  });
  return `${notices.join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}

writeFileSync("dist/THIRD-PARTY-LICENSES.txt", licencesOf([page, ...programs]));
// A report is passed on by itself, so it carries the notices of the code in it. A browser hashes it with bare newlines.
appendFileSync("dist/page/script.js", `/*\n${licencesOf([page]).replaceAll("\r", "")}*/\n`);

// Installs abreast as a user would, outside the checkout, and checks that it works there: first from the packed
// tarball, then from a git URL. The project that it is installed in is test/consumer, with examples/ copied in.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const ROOT = resolve(import.meta.dirname, "..");
const TEMP = mkdtempSync(join(tmpdir(), "abreast-package-"));
const MAX_PACKAGES = 100;
const QUIETLY = ["--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error"];

// npm and git hooks set variables that would point a nested npm or git back at the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(GIT_(DIR|WORK_TREE|INDEX_FILE)|npm_config_local_prefix)$/.test(name),
  ),
);

function exec(cwd, command, ...args) {
  try {
    return execFileSync(command, args, { cwd, env, encoding: "utf8", stdio: "pipe" });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout ?? ""}`);
  }
}

const execInstalled = (project, name, ...args) => exec(project, join(project, "node_modules/.bin", name), ...args);

function megabytesIn(folder) {
  const entries = readdirSync(folder, { recursive: true }).map((name) => lstatSync(join(folder, name)));
  return (entries.reduce((sum, entry) => sum + (entry.isFile() ? entry.size : 0), 0) / 1e6).toFixed(1);
}

function installInNewProject(name, source) {
  const project = join(TEMP, name);
  cpSync(join(ROOT, "test/consumer"), project, { recursive: true });
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  exec(project, "npm", "install", ...QUIETLY, source);
  return project;
}

/** The optional peers would more than double the install, so nothing may bring them in or need their types. Only abreast/msw needs msw. */
function checkInstall(project) {
  const { packages } = JSON.parse(readFileSync(join(project, "node_modules/.package-lock.json"), "utf8"));
  const installed = Object.keys(packages);
  assert.ok(installed.length < MAX_PACKAGES, `The install has ${installed.length} packages.`);
  const types = join(project, "node_modules/abreast/dist/types");
  const declarations = readdirSync(types, { recursive: true }).filter(
    (name) => name.endsWith(".d.ts") && name !== "msw.d.ts",
  );
  const imports = declarations.flatMap(
    (name) => readFileSync(join(types, name), "utf8").match(/(?<=from "|import\(")[^"]+/g) ?? [],
  );
  for (const peer of Object.keys(packages["node_modules/abreast"].peerDependencies)) {
    assert.ok(!installed.includes(`node_modules/${peer}`), `${peer} is installed by default.`);
    assert.ok(!imports.some((path) => path.startsWith(peer)), `The published types import ${peer}.`);
  }
  exec(project, process.execPath, "--input-type=module", "--eval", 'import "abreast";');
  const needsPeer = () => execInstalled(project, "abreast", "run", "--api", "bedrock");
  assert.throws(needsPeer, /npm install -D @aws-sdk\/client-bedrock-runtime/);
  console.log(`The install has ${installed.length} packages, and none of the optional peers.`);
}

function checkCommand(project) {
  const wallsOf = (scenario) => {
    const { results } = JSON.parse(execInstalled(project, "abreast", "run", scenario, "--json"));
    return ["serial", "parallel"].map((strategy) => results.find((row) => row.strategy === strategy).wallMs.mean);
  };
  // The virtual clock is exact, so these follow from the scenarios' latencies.
  assert.deepEqual(wallsOf("meridian"), [19_900, 10_800]);
  assert.deepEqual(wallsOf("scenario.ts"), [9300, 5300]);
}

/** Every declaration that ships must be reached from an entry point, and import only what a user has. */
function checkDeclarations(project) {
  const folder = realpathSync(join(project, "node_modules/abreast"));
  const { exports, dependencies, peerDependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const entries = Object.values(exports).flatMap(({ types }) => (types ? join(folder, types) : []));
  const flags = ["--ignoreConfig", "--listFilesOnly", "--module", "nodenext"];
  const reached = execInstalled(project, "tsc", ...flags, ...entries).split("\n");
  const shipped = readdirSync(folder, { recursive: true })
    .filter((name) => name.startsWith("dist") && name.endsWith(".d.ts"))
    .map((name) => join(folder, name));
  assert.deepEqual(
    shipped.filter((path) => !reached.includes(path)),
    [],
    "No entry point reaches these declarations.",
  );
  const declared = Object.keys({ ...dependencies, ...peerDependencies });
  for (const path of shipped) {
    for (const [, name] of readFileSync(path, "utf8").matchAll(/(?:from |import\()"((?:@[^/"]+\/)?[^/"]+)/g))
      assert.ok(
        /^(\.|node:)/.test(name) || declared.includes(name),
        `${path} imports ${name}, which a user does not have.`,
      );
  }
  console.log(`It ships ${shipped.length} declaration files, and the entry points reach them all.`);
}

function checkLibrary(project) {
  const asInCheckout = ["typescript", "vitest", "msw", "@types/node"].map((name) => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "node_modules", name, "package.json"), "utf8"));
    return `${name}@${version}`;
  });
  exec(project, "npm", "install", "--save-dev", ...QUIETLY, ...asInCheckout);
  cpSync(join(ROOT, "examples"), join(project, "examples"), { recursive: true });
  execInstalled(project, "tsc");
  console.log("The library's types and the examples compile under strict tsc.");
  const report = JSON.parse(execInstalled(project, "vitest", "run", "--root", "examples", "--reporter", "json"));
  assert.ok(report.success && report.numPassedTests > 0, "The vitest example ran no tests.");
  console.log("The vitest example passes.");
}

/** A repository of the files as they are now, so that changes not yet committed are checked too. */
function snapshotRepository() {
  const repository = join(TEMP, "repository");
  mkdirSync(repository);
  const files = exec(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file));
  const git = (...args) =>
    exec(repository, "git", "-c", "user.name=check", "-c", "user.email=check@localhost", ...args);
  git("init", "--quiet");
  git("add", "--all");
  git("commit", "--quiet", "--no-gpg-sign", "--message", "Snapshot");
  return `git+${pathToFileURL(repository)}`;
}

try {
  const [{ filename, size }] = JSON.parse(exec(ROOT, "npm", "pack", "--json", "--pack-destination", TEMP));
  const packed = installInNewProject("from-tarball", join(TEMP, filename));
  const modules = join(packed, "node_modules");
  console.log(
    `The tarball is ${(size / 1e6).toFixed(1)} MB. Installed, abreast is ${megabytesIn(join(modules, "abreast"))} MB, ` +
      `and ${megabytesIn(modules)} MB with its dependencies.`,
  );
  checkInstall(packed);
  checkCommand(packed);
  console.log("From the tarball, abreast runs a bundled scenario and a TypeScript one.");
  checkLibrary(packed);
  checkDeclarations(packed);
  checkCommand(installInNewProject("from-git", snapshotRepository()));
  console.log("From a git URL, it runs them too.");
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  rmSync(TEMP, { recursive: true, force: true });
}

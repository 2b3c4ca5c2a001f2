import { spawnSync } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";

const here = (...names) => join(import.meta.dirname, ...names);
const installed = (...names) => here(".installed", ...names);

function run(program, args, ifMissing) {
  const { error, status } = spawnSync(program, args, { stdio: ["ignore", 2, 2] });
  if (error) throw new Error(`${program} did not start (${error.code}). ${ifMissing}`);
  if (status !== 0) throw new Error(`${program} ${args.join(" ")} failed. Its output is above.`);
}

/** Installs llama.cpp from conda-forge, once, and gives the path of its server. */
export function installServer() {
  const program = installed("llama.cpp/bin/llama-server");
  const args = ["create", "-yq", "-p", installed("llama.cpp"), "--override-channels", "-c", "conda-forge"];
  if (!existsSync(program))
    run("micromamba", [...args, "llama.cpp=9222=cpu*"], "Install it, or give your own --llama-server PATH.");
  return program;
}

/** Downloads and converts the model, once, and gives its path. */
export function installModel() {
  const [model, python] = [installed("smollm2.gguf"), installed("venv/bin/python")];
  if (existsSync(model)) return model;
  const advice = "The model's conversion needs Python 3.11 or later.";
  run("python3", ["-m", "venv", installed("venv")], advice);
  run(python, ["-m", "pip", "install", "--quiet", "--requirement", here("requirements.txt")], advice);
  run(python, [here("convert.py"), `${model}.part`], advice);
  renameSync(`${model}.part`, model);
  return model;
}

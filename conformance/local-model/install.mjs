import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, renameSync } from "node:fs";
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

const python = installed("venv/bin/python");

function installPython() {
  if (existsSync(python)) return;
  run("python3", ["-m", "venv", installed("venv")], "The model's conversion needs Python 3.11 or later.");
  run(python, ["-m", "pip", "install", "--quiet", "--requirement", here("requirements.txt")]);
}

/** Downloads and converts the model, once, and gives its path. */
export function installModel(size = "135M") {
  const model = installed(`smollm2-${size}.gguf`);
  if (existsSync(model)) return model;
  installPython();
  run(python, [here("convert.py"), `${model}.part`, size]);
  renameSync(`${model}.part`, model);
  return model;
}

/** The system prompt with which the 1.7B model was trained to call functions, from its model card. */
export function trainedPrompt() {
  installPython();
  const download =
    'import huggingface_hub as hub; print(hub.hf_hub_download("HuggingFaceTB/SmolLM2-1.7B-Instruct", "README.md"))';
  const card = readFileSync(execFileSync(python, ["-c", download], { encoding: "utf8" }).trim(), "utf8");
  return /system_prompt = Template\("""(.+?)"""/s.exec(card)[1];
}

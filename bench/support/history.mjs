// A Claude Code history. Its kinds of line, their keys and their shares of the bytes follow real sessions of version 2.1.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const MODEL = "claude-sonnet-4-5";
const TOOLS = "Read Read Grep Bash Read Edit Bash Glob Read Edit TodoWrite Bash Read".split(" ");
const RESULT_LINES = [2, 25, 5, 90, 1, 12, 40, 3, 160, 8, 1];
const RESPONSES_IN_TURN = 12;

const uuid = (number) => `${number.toString(16).padStart(8, "0")}-0000-4000-8000-000000000000`;
const idOf = (prefix, number) => `${prefix}_01${String(number).padStart(22, "0")}`;
const code = (lines, seed) =>
  Array.from({ length: lines }, (_, at) => `  const value${(at * seed) % 97} = load("item");`);
const prose = (sentences) => "This module loads the settings — and checks them first. ".repeat(sentences);

/** A call's input, the text that the model gets back, and the copy of that which is kept for display. */
function callOf(name, number) {
  const [path, lines] = [`/project/src/module${number}.ts`, code(RESULT_LINES[number % 11], number % 89)];
  const text = lines.join("\n");
  const todos = [1, 2, 3].map((step) => ({ content: `Step ${step}`, status: "pending", activeForm: `Doing ${step}` }));
  const edit = { file_path: path, old_string: lines[0], new_string: `${lines[0]} // checked` };
  const numbered = () => lines.map((line, at) => `${String(at + 1).padStart(6)}→${line}`).join("\n");
  const command = number % 3 ? `cd /project && git log --oneline -5 -- ${path} | head` : "npm test 2>&1 | tail -50";
  return {
    Read: () => [{ file_path: path }, numbered(), { type: "text", file: { filePath: path, content: text } }],
    Grep: () => [{ pattern: `value${number % 97}`, path: "/project" }, path, { filenames: [path], numFiles: 1 }],
    Glob: () => [{ pattern: "src/**/*.ts" }, path, { filenames: [path], numFiles: 1, truncated: false }],
    Bash: () => [{ command, description: "Check the change" }, text, { stdout: text, stderr: "", interrupted: false }],
    Edit: () => [edit, `The file ${path} has been updated.`, { ...edit, originalFile: text }],
    TodoWrite: () => [{ todos }, "Todos have been modified.", { oldTodos: todos, newTodos: todos }],
  }[name]();
}

/** Writes one session to each file of `folder/projects`, and returns the totals. */
export function writeHistory(folder, files, bytes) {
  const totals = { responses: 0, toolCalls: 0, outputTokens: 0 };
  let [lineCount, written] = [0, 0];
  for (let file = 0; file < files; file++) {
    const shared = { userType: "external", entrypoint: "cli", cwd: "/project", sessionId: uuid(file) };
    const lines = [];
    const add = (before, after = {}) => {
      const stamp = {
        uuid: uuid(++lineCount),
        timestamp: new Date(1.79e12 + file * 1e7 + lines.length * 900).toISOString(),
      };
      const line = { parentUuid: uuid(lineCount - 1), isSidechain: false, ...before, ...stamp, ...after, ...shared };
      lines.push(JSON.stringify({ ...line, version: "2.1.100", gitBranch: "main" }));
      written += Buffer.byteLength(lines.at(-1)) + 1;
    };
    for (let step = 0; written < (bytes * (file + 1)) / files || step === 0; step++) {
      const number = ++totals.responses;
      if (step % RESPONSES_IN_TURN === 0) {
        add({ promptId: uuid(number), type: "user", message: { role: "user", content: prose(3) } });
        add({ attachment: { type: "skill_listing", content: prose(200) }, type: "attachment" });
      }
      const size = (step + 1) % RESPONSES_IN_TURN === 0 ? 0 : number % 7 === 3 ? 3 : 1;
      const calls = Array.from({ length: size }, () => {
        const name = TOOLS[++totals.toolCalls % TOOLS.length];
        const [input, text, shown] = callOf(name, totals.toolCalls);
        return { block: { type: "tool_use", id: idOf("toolu", totals.toolCalls), name, input }, text, shown };
      });
      const counts = { input_tokens: 3, cache_creation_input_tokens: 900, cache_read_input_tokens: 3e4 + step };
      const cache_creation = { ephemeral_1h_input_tokens: 900, ephemeral_5m_input_tokens: 0 };
      const server_tool_use = { web_search_requests: 0, web_fetch_requests: 0 };
      const usage = { ...counts, output_tokens: 90, server_tool_use, service_tier: "standard", cache_creation };
      totals.outputTokens += usage.output_tokens;
      const blocks = [
        ...(number % 3 === 0 ? [{ type: "thinking", thinking: "", signature: "EqQBCkYIBxgC".repeat(80) }] : []),
        ...(number % 2 === 0 || !size ? [{ type: "text", text: prose(size ? 1 : 12) }] : []),
        ...calls.map(({ block }) => block),
      ];
      for (const block of blocks) {
        const message = { model: MODEL, id: idOf("msg", number), type: "message", role: "assistant", content: [block] };
        const ending = { stop_reason: size ? "tool_use" : "end_turn", stop_sequence: null, usage };
        add({ message: { ...message, ...ending }, requestId: idOf("req", number), type: "assistant" });
      }
      for (const { block, text, shown } of calls) {
        const message = { role: "user", content: [{ tool_use_id: block.id, type: "tool_result", content: text }] };
        add(
          { promptId: uuid(number), type: "user", message },
          { toolUseResult: shown, sourceToolAssistantUUID: uuid(number) },
        );
      }
    }
    const project = join(folder, "projects", `-project-${file % 10}`);
    mkdirSync(project, { recursive: true });
    writeFileSync(join(project, `${uuid(file)}.jsonl`), `${lines.join("\n")}\n`);
  }
  return totals;
}

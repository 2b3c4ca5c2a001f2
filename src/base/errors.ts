/** A mistake in the user's flag, scenario or file. The message says where it is, its value and what to change. */
export class InputError extends Error {
  override name = "InputError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** A file that cannot be used. `reason` says why in a few words, for a list of skipped files. */
export class FileError extends InputError {
  constructor(
    message: string,
    readonly reason: string,
  ) {
    super(message);
  }
}

/** `problem` follows "is", as in "a.har is not valid JSON". */
export function badFile(name: string, problem: string, advice: string): FileError {
  return new FileError(`${name} is ${problem}. ${advice}`, `it is ${problem}`);
}

const FILE_PROBLEMS: Record<string, [problem: string, advice: string]> = {
  ENOENT: ["no such file or folder", "Check the path, or create the folder"],
  ENOTDIR: ["part of the path is not a folder", "Check the path"],
  EISDIR: ["it is a folder", "Name a file"],
  ELOOP: ["its links form a loop", "Check the path"],
  EACCES: ["permission denied", "Choose another path, or change its permissions"],
  EROFS: ["the file system is read-only", "Choose another path"],
  EFBIG: ["the file would exceed the file size limit of this process", "Raise that limit"],
  EDQUOT: ["the disk quota is used up", "Free some space, or choose another path"],
  ENOSPC: ["the disk is full", "Free some space, or choose another path"],
};

export function fileError(verb: "read" | "write", path: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  const [problem, advice] = FILE_PROBLEMS[codeOf(error) ?? ""] ?? [messageOf(error)];
  const reason = `cannot be ${verb === "read" ? "read" : "written"}: ${problem}`;
  return new FileError(`Cannot ${verb} ${path}: ${problem}.${advice ? ` ${advice}.` : ""}`, reason);
}

/** Ends a run early. The finished trials are kept. */
export class RunStopped extends Error {}

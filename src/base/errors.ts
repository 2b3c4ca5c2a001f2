/** A fault in what the user gave: a flag, a scenario or a file. The message has the place, the value and the way out. */
export class InputError extends Error {
  override name = "InputError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "no such file or folder. Check the path, or create the folder",
  ENOTDIR: "part of the path is not a folder. Check the path",
  EISDIR: "it is a folder. Name a file",
  EACCES: "permission denied. Choose another path, or change its permissions",
  EROFS: "the file system is read-only. Choose another path",
  EFBIG: "the file would pass the size limit of this process. Raise that limit",
  EDQUOT: "the disk quota is used up. Free some space, or choose another path",
  ENOSPC: "the disk is full. Free some space, or choose another path",
};

export function fileError(verb: "read" | "write", path: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  return new InputError(`Cannot ${verb} ${path}: ${FILE_PROBLEMS[codeOf(error) ?? ""] ?? messageOf(error)}.`);
}

/** Ends a run early. The trials that are done are kept. */
export class RunStopped extends Error {}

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

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "no such file or folder. Check the path, or create the folder",
  ENOTDIR: "part of the path is not a folder. Check the path",
  EISDIR: "it is a folder. Name a file",
  EACCES: "permission denied. Choose another path, or change its permissions",
  EROFS: "the file system is read-only. Choose another path",
  EFBIG: "the file would exceed the file size limit of this process. Raise that limit",
  EDQUOT: "the disk quota is used up. Free some space, or choose another path",
  ENOSPC: "the disk is full. Free some space, or choose another path",
};

export function fileError(verb: "read" | "write", path: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  return new InputError(`Cannot ${verb} ${path}: ${FILE_PROBLEMS[codeOf(error) ?? ""] ?? messageOf(error)}.`);
}

/** Ends a run early. The finished trials are kept. */
export class RunStopped extends Error {}

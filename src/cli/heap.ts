/**
 * V8 lets the heap grow to four times what is in use before it collects, which would be most of the memory that reading
 * a large log takes. This makes that twice. The library does not call it, because the process is not its own.
 */
export async function limitHeapGrowth(): Promise<void> {
  (await import("node:v8")).setFlagsFromString("--heap-growing-percent=100");
}

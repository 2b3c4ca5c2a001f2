import type { ChosenCall, MockReply } from "./wire.js";

/** What the mocks of several APIs have in common when they write a response. */

export function namedFrame(event: { type: string } & Record<string, unknown>): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

export type RenderedCall = ChosenCall & { id: string; json: string; isCut: boolean };

export function mockCalls({ calls, serial, isTruncated }: MockReply, idPrefix: string): RenderedCall[] {
  return calls.map(({ name, input, tool, script, rawArguments }, index) => {
    const json = rawArguments ?? JSON.stringify(input);
    const isCut = isTruncated && index === calls.length - 1;
    const id = `${idPrefix}_${serial}_${index}`;
    return { id, name, input, tool, script, isCut, json: isCut ? json.slice(0, json.length / 2) : json };
  });
}

/** The stream frames of one call or text. */
export type Piece = [open: string, close: string];

/** Divides a stream into stages. The stage that closes one piece also opens the next. */
export function stages(head: string, pieces: readonly Piece[], tail: string): string[] {
  const opening = (index: number): string => pieces[index]?.[0] ?? tail;
  return [head + opening(0), ...pieces.map(([, close], index) => close + opening(index + 1))];
}

/** Cuts a text in two, between whole characters. */
export function halves(text: string): [string, string] {
  const characters = [...text];
  const middle = Math.floor(characters.length / 2);
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")];
}

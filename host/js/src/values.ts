/** Checks on what callers pass. The component would take a wrong type for some other value. */

import { invalid } from "./errors.js";

/** Text counts as its UTF-8. */
export type Data = string | ArrayBufferView | ArrayBuffer;

const encoder = new TextEncoder();

export function bytesOf(data: Data): Uint8Array {
  if (data instanceof Uint8Array) return data;
  if (typeof data === "string") return encoder.encode(data);
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw invalid(`expected bytes or text, not ${data === null ? "null" : typeof data}`);
}

/** A copy, since posting a view would post all of its buffer. */
export function copyOf(data: Data): Uint8Array<ArrayBuffer> {
  return new Uint8Array(bytesOf(data));
}

export function handleOf(handle: Uint8Array): Uint8Array {
  if (!(handle instanceof Uint8Array)) throw invalid("a handle is a Uint8Array");
  return copyOf(handle);
}

export function fromHex(hex: string): Uint8Array {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

export function text(value: string, what = "a name"): string {
  if (typeof value !== "string" || !value.isWellFormed())
    throw invalid(`${what} must be well-formed text`);
  return value;
}

export function count(value: number, what: string, most = Number.MAX_SAFE_INTEGER): number {
  if (!Number.isInteger(value) || value < 0 || value > most) {
    throw invalid(`${what} must be a whole number from 0 to ${most}`);
  }
  return value;
}

type Rule = "flag" | "text" | "u32" | "u64" | "own";

/** The component's settings for the options that are given. Those that are "own" are left to the caller. */
export function settings<T extends object>(
  options: T,
  rules: Record<keyof T, Rule>,
): Record<string, unknown[]> {
  const set: Record<string, unknown[]> = {};
  for (const [key, value] of Object.entries(options) as [keyof T & string, unknown][]) {
    if (!Object.hasOwn(rules, key)) throw invalid(`the option ${JSON.stringify(key)} is unknown`);
    const rule = rules[key];
    if (value === undefined || rule === "own") continue;
    if (rule === "flag" && typeof value !== "boolean")
      throw invalid(`${key} must be true or false`);
    if (rule === "text") text(value as string, key);
    if (rule === "u32") count(value as number, key, 2 ** 32 - 1);
    set[key] = [
      rule !== "u64"
        ? value
        : value === Infinity
          ? 2n ** 64n - 1n
          : BigInt(count(value as number, key)),
    ];
  }
  return set;
}

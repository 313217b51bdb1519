/** Numbers and names, as a person reads them and as a shell takes them. */

import { fromHex } from "../src/values.js";

const HIDDEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export function number(value: number): string {
  return value.toLocaleString("en");
}

export function plural(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function size(bytes: number): string {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return unit
    ? `${(bytes / 1024 ** unit).toFixed(1)} ${" KMGT".charAt(unit)}iB`
    : plural(bytes, "byte");
}

/** In its largest unit. */
export function age(milliseconds: number): string {
  const minutes = Math.max(0, Math.floor(milliseconds / 60_000));
  if (minutes < 60) return plural(minutes, "minute");
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? plural(hours, "hour") : plural(Math.floor(hours / 24), "day");
}

/** Spells out the characters that would hide, or reorder what is around them. */
export function visible(name: string): string {
  return name.replace(HIDDEN, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}

/** One word for a POSIX shell, with nothing in it that a terminal would act on. */
export function quote(word: string): string {
  if (/^(?!=)[\w@%+=:,./-]+$/.test(word)) return word;
  if (visible(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const octal = (hidden: string) =>
    [...new TextEncoder().encode(hidden)]
      .map((byte) => `\\${byte.toString(8).padStart(3, "0")}`)
      .join("");
  return `$'${word.replace(/[\\']/g, "\\$&").replace(HIDDEN, octal)}'`;
}

/** Hex, as the product prints a handle. The quotes, spaces and line breaks of a copy are passed over. */
export function parseHandle(pasted: string): Uint8Array | undefined {
  const bare = pasted.replace(/[\s"',]/g, "");
  return /^[0-9a-f]+$/i.test(bare) ? fromHex(bare) : undefined;
}

export function fromBase64(digits: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(digits), (byte) => byte.charCodeAt(0));
}

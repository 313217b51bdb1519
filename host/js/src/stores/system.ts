/** Calls on the filesystem that the local store's parts share. */

import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
/** Without following a link, or waiting on a pipe. */
export const PLAINLY = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code ?? "";

/** Gives undefined for an error with one of these codes. */
export function unless<T>(codes: string[], act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (!codes.includes(codeOf(error))) throw error;
  }
}

export function opened<T>(file: string, flags: number | string, act: (descriptor: number) => T): T {
  const descriptor = fs.openSync(file, flags);
  try {
    return act(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Some filesystems have nothing to sync, and say so. */
export function sync(file: string, flags = fs.constants.O_RDONLY): void {
  opened(file, flags, (descriptor) => unless(["EINVAL"], () => fs.fsyncSync(descriptor)));
}

function may(file: string, right: number): boolean {
  return !!unless(["EACCES", "EROFS"], () => [fs.accessSync(file, right)]);
}

/** False for a directory that we only pass through, which holds no name of ours. */
export function needsSync(directory: string): boolean {
  if (may(directory, fs.constants.R_OK)) return true;
  if (!may(directory, fs.constants.W_OK)) return false;
  const cause = `${JSON.stringify(directory)} cannot be read, which syncing a directory needs`;
  throw Object.assign(new Error(cause), { code: "EACCES" });
}

export function syncDirectory(directory: string): void {
  if (needsSync(directory)) sync(directory);
}

export function createDurably(directory: string): void {
  if (fs.existsSync(directory)) return;
  createDurably(path.dirname(directory));
  unless(["EEXIST"], () => fs.mkdirSync(directory));
  syncDirectory(path.dirname(directory));
}

export function remove(file: string): void {
  unless(["ENOENT"], () => fs.unlinkSync(file));
}

/** A name beside `file` that cleanup knows as a leftover. */
export function temporaryName(file: string): string {
  return `${file}.${randomBytes(8).toString("hex")}.tmp`;
}

/** As the Rust host spells it. */
export function changeTime({ ctimeNs }: fs.BigIntStats): string {
  return `${(ctimeNs / 10n ** 9n).toString(16)}.${(ctimeNs % 10n ** 9n).toString(16)}`;
}

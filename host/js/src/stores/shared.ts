/**
 * Filesystems that other machines write too. The kernel caches their names, even the missing ones, so a
 * fenced writer would not see its successor's marker.
 *
 * The Rust host does the same.
 */

import fs from "node:fs";
import path from "node:path";
import { opened, PLAINLY } from "./system.js";

const ON_LINUX = new Map([
  [0x6969n, "NFS"],
  [0x517bn, "SMB"],
  [0xff534d42n, "SMB"],
  [0xfe534d42n, "SMB"],
  [0x65735546n, "FUSE"],
  [0x00c36400n, "CephFS"],
  [0x01021997n, "9P"],
  [0x5346414fn, "AFS"],
  [0x6b414653n, "AFS"],
  [0x0bd00bd0n, "Lustre"],
  [0x01161970n, "GFS2"],
  [0x7461636fn, "OCFS2"],
  [0x47504653n, "GPFS"],
]);

/** The call that follows meets the same failure, and reports it. */
function attempt<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch {
    return undefined;
  }
}

function typeOf(file: string): bigint | undefined {
  const type = attempt(() => fs.statfsSync(file, { bigint: true }).type);
  return type ?? (file === path.dirname(file) ? undefined : typeOf(path.dirname(file)));
}

/** The name of the network or FUSE filesystem that has `file`, or would have it. Only Linux tells. */
export function sharedKind(file: string): string | undefined {
  if (process.platform !== "linux") return undefined;
  return ON_LINUX.get(BigInt.asUintN(32, typeOf(file) ?? 0n));
}

/** Makes the next look at `file` as new as this call. On a local disk it always is. */
export function refresh(file: string): void {
  if (process.platform !== "linux" || sharedKind(path.dirname(file))) askServer(file);
}

const reopen = (file: string, flags: number) => attempt(() => opened(file, flags, () => true));

function askServer(file: string): void {
  const directory = path.dirname(file);
  if (directory === file) return;
  // NFS checks a directory as it is opened, and forgets the names in one that has changed.
  if (!reopen(directory, fs.constants.O_DIRECTORY)) {
    askServer(directory);
    reopen(directory, fs.constants.O_DIRECTORY);
  }

  // FUSE and SMB look a name up anew before they create it. Linux links no directory, so this creates
  // nothing.
  if (process.platform === "linux") attempt(() => fs.linkSync(`${directory}/.`, file));

  // NFS checks a file's length and times as it is opened.
  if (attempt(() => fs.lstatSync(file).isFile())) reopen(file, PLAINLY);
}

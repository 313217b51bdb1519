/** A directory on a local filesystem, with real syncs and a rename that never replaces. */

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { invalid } from "../errors.js";
import { StoreError, type Append, type AppendFile, type Metadata, type Store } from "../store.js";
import { count } from "../values.js";
import { isGate, moveIfFree, settleEarlier } from "./moving.js";
import { createDirectories, inherit, restrict } from "./privacy.js";
import { refresh, sharedKind } from "./shared.js";
import {
  changeTime,
  createDurably,
  needsSync,
  opened,
  PLAINLY,
  remove,
  sync,
  syncDirectory,
  temporaryName,
  unless,
} from "./system.js";

const { O_RDONLY } = fs.constants;
const MACOS_O_EXLOCK = 0x20;
/** A background sync starts after each so many bytes, so that the real one finds little to do. */
const EARLY_SYNC = 8 << 20;

function readFully(descriptor: number, buffer: Uint8Array, offset: number): Uint8Array {
  let filled = 0;
  for (let count = 1; count && filled < buffer.length; filled += count) {
    count = fs.readSync(descriptor, buffer, filled, buffer.length - filled, offset + filled);
  }
  return buffer.subarray(0, filled);
}

/** The version is spelled as the Rust host spells it, since it is kept in handles. */
function describe(file: string): Metadata {
  const found = fs.lstatSync(file, { bigint: true });
  const isObject = found.isFile() || (found.isSymbolicLink() && isGate(path.basename(file)));
  return {
    kind: isObject ? "object" : found.isDirectory() ? "directory" : "other",
    size: Number(found.size),
    modified: Number(found.mtimeMs),
    version: `${found.ino.toString(16)}-${found.size.toString(16)}-${changeTime(found)}`,
  };
}

/** No system call replaces on a condition, so those who overwrite take turns by `flock`, in every language. */
function replace(from: string, to: string, version: string): void {
  const isMac = process.platform === "darwin";
  opened(path.dirname(to), O_RDONLY | (isMac ? MACOS_O_EXLOCK : 0), (directory) => {
    // Node has no `flock`. A lock that a child takes on our descriptor is ours until we close it.
    if (
      !isMac &&
      spawnSync("flock", ["3"], { stdio: ["ignore", "ignore", "ignore", directory] }).status !== 0
    ) {
      throw new StoreError(
        "unsupported",
        "overwriting needs the `flock` program, and a filesystem with locks",
      );
    }
    refresh(to);
    if (describe(to).version !== version) throw new StoreError("changed");
    const narrowed = inherit(from, to);
    fs.renameSync(from, to);
    // A worker's own standard error may not be flushed before the process ends.
    if (narrowed)
      unless(["EPIPE", "EBADF", "EAGAIN"], () => fs.writeSync(2, `onceward: ${narrowed}\n`));
  });
}

class LocalFile implements AppendFile {
  #unsynced = 0;
  #isSyncing = false;

  constructor(
    public descriptor: number,
    readonly file: string,
    readonly mode: number,
    readonly locate: (name: string) => string,
  ) {}

  restrictTo(name: string): void {
    const narrower = restrict(this.descriptor, this.file, this.locate(name), this.mode);
    if (narrower === undefined) return;
    this.close();
    this.descriptor = narrower;
  }

  append(bytes: Uint8Array): void {
    fs.writeFileSync(this.descriptor, bytes);
    this.#unsynced += bytes.length;
    if (this.#unsynced >= EARLY_SYNC && !this.#isSyncing && process.platform === "linux")
      this.#syncEarly();
  }

  sync(): void {
    fs.fdatasyncSync(this.descriptor);
    this.#unsynced = 0;
    if (fs.fstatSync(this.descriptor).nlink === 0) throw new StoreError("not-found");
  }

  close(): void {
    fs.closeSync(this.descriptor);
  }

  /** Linux reports a write error once to each opening of a file, so this one hides none from ours. */
  #syncEarly(): void {
    const other = unless(["ENOENT", "EACCES", "EMFILE"], () =>
      fs.openSync(`/proc/self/fd/${this.descriptor}`, O_RDONLY),
    );
    [this.#unsynced, this.#isSyncing] = [0, true];
    if (other === undefined) return;
    fs.fdatasync(other, () => {
      fs.closeSync(other);
      this.#isSyncing = false;
    });
  }
}

export interface LocalStoreOptions {
  /** The permissions of new files, before the umask; 0o666 by default. It covers sinks and checkpoints. */
  mode?: number;
}

/** Its methods block, and a client runs them in its worker. */
export class LocalStore implements Store {
  /** The root, as an absolute path. */
  readonly location: string;
  readonly mode: number;

  readonly append: Append = {
    create: (name) => this.#create(name),
    syncExisting: (name) => sync(this.#path(name), PLAINLY),
    syncDirectory: (directory) => syncDirectory(this.#path(directory)),
    rename: (from, to, expected) => {
      settleEarlier(this.#path(from));
      if (expected) return replace(this.#path(from), this.#path(to), expected);
      this.#withParent(to, (target) => moveIfFree(this.#path(from), target));
    },
    sharedFilesystem: (directory) => sharedKind(this.#path(directory)),
    removeEmptyDirectory: (directory) => fs.rmdirSync(this.#path(directory)),
    crc32: (name, offset, length, crc) =>
      opened(this.#path(name), PLAINLY, (descriptor) => {
        const buffer = new Uint8Array(Math.min(length, 256 << 10));
        for (let at = 0; at < length; at += buffer.length) {
          const block = buffer.subarray(0, length - at);
          if (readFully(descriptor, block, offset + at).length < block.length) return undefined;
          crc = crc32(block, crc);
        }
        return crc;
      }),
  };

  constructor(root: string | URL, { mode = 0o666 }: LocalStoreOptions = {}) {
    this.mode = count(mode, "a mode", 0o777) | 0o400;
    const scheme = /^[a-z0-9]+:\/\//i.exec(String(root))?.[0];
    if (scheme && scheme !== "file://")
      throw invalid('this is not a directory; for S3, use the store in "onceward/s3"', scheme);
    this.location = path.resolve(scheme ? fileURLToPath(root) : String(root));
  }

  put(name: string, bytes: Uint8Array): void {
    const parts = name.split("/");
    const above = parts.map((_, at) => this.#path(parts.slice(0, at).join("/"))).reverse();
    // A directory that can never be synced must refuse the file, and not leave it in doubt.
    for (const directory of above) unless(["ENOENT"], () => needsSync(directory));
    const file = this.#create(temporaryName(name));
    try {
      fs.writeFileSync(file.descriptor, bytes);
      file.sync();
      fs.linkSync(file.file, this.#path(name));
    } finally {
      file.close();
      // A second name that stays is only litter.
      unless(["EIO", "EACCES", "EPERM", "EROFS"], () => remove(file.file));
    }
    try {
      // Its count of links is part of the file, and has changed twice.
      unless(["ENOENT"], () => sync(this.#path(name), PLAINLY));
      above.forEach(syncDirectory);
    } catch (cause) {
      throw new StoreError("outcome-unknown", String(cause), { cause });
    }
  }

  read(name: string, offset: number, length: number): Uint8Array {
    return opened(this.#path(name), PLAINLY, (descriptor) =>
      readFully(descriptor, new Uint8Array(length), offset),
    );
  }

  stat(name: string): Metadata {
    return describe(this.#path(name));
  }

  list(directory: string, prefix: string): [string, Metadata][] {
    const root = this.#path(directory);
    const names = unless(["ENOENT"], () => fs.readdirSync(root)) ?? [];
    return names
      .filter((own) => own.startsWith(prefix))
      .flatMap((own): [string, Metadata][] => {
        const file = path.join(root, own);
        let found = unless(["ENOENT"], () => describe(file));
        if (!found) {
          // It is listed, so a cache may be what calls it missing.
          refresh(file);
          found = unless(["ENOENT"], () => describe(file));
        }
        // A name that is not UTF-8 cannot be found by its decoded form.
        return found
          ? [[own, found]]
          : own.includes("\ufffd")
            ? [[own, { kind: "other", size: 0 }]]
            : [];
      });
  }

  delete(name: string): void {
    remove(this.#path(name));
  }

  #create(name: string): LocalFile {
    const descriptor = this.#withParent(name, (file) => fs.openSync(file, "wx", this.mode));
    return new LocalFile(descriptor, this.#path(name), this.mode, (other) => this.#path(other));
  }

  /** Checks the name itself too: a component is not trusted to stay below the root. */
  #path(name: string): string {
    if (
      name &&
      name.split("/").some((part) => ["", ".", ".."].includes(part) || part.includes("\0"))
    ) {
      throw new StoreError("invalid", "the name leaves the store's root");
    }
    const file = path.join(this.location, name);
    refresh(file);
    return file;
  }

  /** Another writer may remove an empty directory at any moment, hence the repeats. */
  #withParent<T>(name: string, make: (file: string) => T): T {
    const file = this.#path(name);
    for (let round = 0; round < 16; round++) {
      const made = unless(["ENOENT"], () => [make(file)] as const);
      if (made) return made[0];
      createDurably(this.location);
      unless(["ENOENT"], () => createDirectories(this.location, path.dirname(file)));
    }
    return make(file);
  }
}

/** A directory on a local filesystem, with real syncs and a rename that never replaces. */

import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { invalid } from "../errors.js";
import { StoreError, type Append, type AppendFile, type Metadata, type Store } from "../store.js";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
/** Without following a link, or waiting on a pipe. */
const PLAINLY = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
const MACOS_O_EXLOCK = 0x20;
/** A background sync starts after each so many bytes, so that the real one finds little to do. */
const EARLY_SYNC = 8 << 20;

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code;

function unless<T>(codes: string[], act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (!codes.includes(codeOf(error) ?? "")) throw error;
  }
}

function opened<T>(file: string, flags: number | string, act: (descriptor: number) => T): T {
  const descriptor = fs.openSync(file, flags);
  try {
    return act(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Some filesystems have nothing to sync, and say so. */
function sync(file: string, flags = O_RDONLY): void {
  opened(file, flags, (descriptor) => unless(["EINVAL"], () => fs.fsyncSync(descriptor)));
}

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
  const [inode, size, seconds, nanoseconds] = [
    found.ino,
    found.size,
    found.ctimeNs / 10n ** 9n,
    found.ctimeNs % 10n ** 9n,
  ].map((each) => each.toString(16));
  return {
    kind: found.isFile() ? "object" : found.isDirectory() ? "directory" : "other",
    size: Number(found.size),
    modified: Number(found.mtimeMs),
    version: `${inode}-${size}-${seconds}.${nanoseconds}`,
  };
}

/** Node has no rename that never replaces, but a link does not. */
function moveIfFree(from: string, to: string): void {
  fs.linkSync(from, to);
  try {
    fs.unlinkSync(from);
  } catch {
    // The target is in place. A second name that stays is only litter.
  }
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
    if (describe(to).version !== version) throw new StoreError("changed");
    const old = fs.lstatSync(to);
    unless(["EPERM", "EINVAL"], () => fs.chownSync(from, old.uid, old.gid));
    unless(["EPERM"], () => fs.chmodSync(from, (old.mode & 0o777) | 0o400));
    fs.renameSync(from, to);
  });
}

class LocalFile implements AppendFile {
  #unsynced = 0;
  #isSyncing = false;

  constructor(readonly descriptor: number) {}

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

/** Its methods block, and a client runs them in its worker. */
export class LocalStore implements Store {
  /** The root, as an absolute path. */
  readonly location: string;

  readonly append: Append = {
    create: (name) => new LocalFile(this.#withParent(name, (file) => fs.openSync(file, "wx"))),
    syncExisting: (name) => sync(this.#path(name), PLAINLY),
    syncDirectory: (directory) => sync(this.#path(directory)),
    rename: (from, to, expected) => {
      if (expected) return replace(this.#path(from), this.#path(to), expected);
      this.#withParent(to, (target) => moveIfFree(this.#path(from), target));
    },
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

  constructor(root: string | URL) {
    const scheme = /^[a-z0-9]+:\/\//i.exec(String(root))?.[0];
    if (scheme && scheme !== "file://")
      throw invalid('this is not a directory; for S3, use the store in "onceward/s3"', scheme);
    this.location = path.resolve(scheme ? fileURLToPath(root) : String(root));
  }

  put(name: string, bytes: Uint8Array): void {
    const temporary = `${name}.${randomBytes(8).toString("hex")}.tmp`;
    const file = new LocalFile(this.#withParent(temporary, (file) => fs.openSync(file, "wx")));
    try {
      fs.writeFileSync(file.descriptor, bytes);
      file.sync();
      moveIfFree(this.#path(temporary), this.#path(name));
    } catch (error) {
      this.delete(temporary);
      throw error;
    } finally {
      file.close();
    }
    try {
      const parts = name.split("/");
      while (parts.pop() !== undefined) sync(path.join(this.location, ...parts));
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
        const found = unless(["ENOENT"], () => describe(path.join(root, own)));
        // A name that is not UTF-8 cannot be found by its decoded form.
        return found
          ? [[own, found]]
          : own.includes("\ufffd")
            ? [[own, { kind: "other", size: 0 }]]
            : [];
      });
  }

  delete(name: string): void {
    unless(["ENOENT"], () => fs.unlinkSync(this.#path(name)));
  }

  /** Checks the name itself too: a component is not trusted to stay below the root. */
  #path(name: string): string {
    if (
      name &&
      name.split("/").some((part) => ["", ".", ".."].includes(part) || part.includes("\0"))
    ) {
      throw new StoreError("invalid", "the name leaves the store's root");
    }
    return path.join(this.location, name);
  }

  /** Another writer may remove an empty directory at any moment, hence the repeats. */
  #withParent<T>(name: string, make: (file: string) => T): T {
    const file = this.#path(name);
    for (let round = 0; round < 16; round++) {
      const made = unless(["ENOENT"], () => [make(file)] as const);
      if (made) return made[0];
      createDurably(this.location);
      unless(["ENOENT"], () => fs.mkdirSync(path.dirname(file), { recursive: true }));
    }
    return make(file);
  }
}

function createDurably(directory: string): void {
  if (fs.existsSync(directory)) return;
  createDurably(path.dirname(directory));
  unless(["EEXIST"], () => fs.mkdirSync(directory));
  sync(path.dirname(directory));
}

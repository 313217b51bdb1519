/** An append store in memory, for tests and examples. */

import { StoreError, type Append, type Metadata, type Store } from "../store.js";
import { Tree } from "./tree.js";

let lastNumber = 0;

class MemoryFile {
  readonly number = ++lastNumber;
  bytes = new Uint8Array(0);
  modified = Date.now();

  append(more: Uint8Array): void {
    const { length, buffer } = this.bytes;
    const end = length + more.length;
    const grown = new Uint8Array(
      end <= buffer.byteLength ? buffer : new ArrayBuffer(Math.max(end, 2 * length)),
      0,
      end,
    );
    if (grown.buffer !== buffer) grown.set(this.bytes);
    grown.set(more, length);
    [this.bytes, this.modified] = [grown, Date.now()];
  }

  sync(): void {}

  close(): void {}
}

export class MemoryStore implements Store {
  readonly #files = new Tree<MemoryFile>(({ number, bytes, modified }) => ({
    kind: "object",
    size: bytes.length,
    modified,
    version: `${number}-${bytes.length}`,
  }));

  readonly append: Append = {
    create: (name) => this.#create(name),
    syncExisting: () => undefined,
    syncDirectory: () => undefined,
    rename: (from, to, expected) => {
      const file = this.#files.get(from);
      const found = this.#files.find(to) ? this.stat(to).version : "";
      if (found !== expected) throw new StoreError(expected ? "changed" : "exists");
      this.#files.set(to, file);
      this.#files.delete(from);
    },
  };

  /** The bytes of a file, if it is there. */
  get(name: string): Uint8Array | undefined {
    return this.#files.find(name)?.bytes.slice();
  }

  /** The names of all files, sorted. */
  names(): string[] {
    return [...this.#files.names()].sort();
  }

  put(name: string, bytes: Uint8Array): void {
    this.#create(name).append(bytes);
  }

  read(name: string, offset: number, length: number): Uint8Array {
    return this.#files.get(name).bytes.slice(offset, offset + length);
  }

  stat(name: string): Metadata {
    return this.#files.stat(name);
  }

  list(directory: string, prefix: string): [string, Metadata][] {
    return this.#files.list(directory, prefix);
  }

  delete(name: string): void {
    this.#files.delete(name);
  }

  #create(name: string): MemoryFile {
    if (this.#files.find(name)) throw new StoreError("exists");
    const file = new MemoryFile();
    this.#files.set(name, file);
    return file;
  }
}

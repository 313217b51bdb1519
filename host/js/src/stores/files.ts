/** Files that a user has picked or dropped in a browser, read-only and in slices. */

import { StoreError, type Append, type Metadata, type Store } from "../store.js";
import { Tree } from "./tree.js";

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

/** Each slice is a call to the browser's own process, so small reads share one. */
const SLICE = 2 << 20;

/** About what the browser keeps of each read beside its bytes, until it collects garbage. */
const LITTER_OF_A_READ = 16 << 10;
const MOST_LITTER = 8 << 20;
const BALLAST = 128 << 20;

/**
 * A worker that never waits is seldom collected, and Chromium then holds hundreds of megabytes of old
 * reads. A large buffer that is never touched takes no memory, and makes it collect.
 */
class SliceReader {
  #litter = 0;
  ballast?: ArrayBuffer;

  read(file: File, offset: number, length: number): Uint8Array<ArrayBuffer> {
    const part = offset || file.size > length ? file.slice(offset, offset + length) : file;
    const bytes = new FileReaderSync().readAsArrayBuffer(part);
    this.#litter += bytes.byteLength + LITTER_OF_A_READ;
    if (this.#litter >= MOST_LITTER) [this.#litter, this.ballast] = [0, new ArrayBuffer(BALLAST)];
    return new Uint8Array(bytes);
  }
}

function refuse(): never {
  throw new StoreError("read-only");
}

/** Its methods run in the client's worker, where files can be read synchronously. */
export class FilesStore implements Store {
  readonly #reader = new SliceReader();
  #index?: Tree<File>;
  #slice = { name: "", offset: 0, bytes: new Uint8Array(0) };

  readonly append: Append = {
    create: refuse,
    rename: refuse,
    syncExisting: () => undefined,
    syncDirectory: () => undefined,
  };

  constructor(
    /** Each file, with its name from the store's root. */
    readonly files: [string, File][],
    /** Hears how many more bytes have been read. */
    readonly onRead?: (bytes: number) => void,
  ) {}

  put(): never {
    refuse();
  }

  read(name: string, offset: number, length: number): Uint8Array {
    const file = this.#tree().get(name);
    const [held, end] = [this.#slice, Math.min(offset + length, file.size)];
    if (held.name !== name || offset < held.offset || end > held.offset + held.bytes.length) {
      try {
        this.#slice = {
          name,
          offset,
          bytes: this.#reader.read(file, offset, Math.max(length, SLICE)),
        };
      } catch (cause) {
        throw new StoreError(
          "failed",
          "the browser cannot read it, perhaps because it has changed since it was chosen",
          { cause },
        );
      }
      this.onRead?.(this.#slice.bytes.length);
    }
    return this.#slice.bytes.subarray(offset - this.#slice.offset).subarray(0, length);
  }

  stat(name: string): Metadata {
    return this.#tree().stat(name);
  }

  list(directory: string, prefix: string): [string, Metadata][] {
    return this.#tree().list(directory, prefix);
  }

  delete(): never {
    refuse();
  }

  #tree(): Tree<File> {
    if (!this.#index) {
      this.#index = new Tree((file) => ({
        kind: "object",
        size: file.size,
        modified: file.lastModified,
      }));
      for (const [name, file] of this.files) this.#index.set(name, file);
    }
    return this.#index;
  }
}

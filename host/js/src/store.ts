/**
 * What a store must do. It moves bytes and decides nothing, and any of its methods may be async.
 *
 * Names are relative to its root, with `/` between their parts; the root is "". It reports a failure
 * with a `StoreError`, or with an error that has one of Node's codes, such as `ENOENT`.
 */

export type Awaitable<T> = T | PromiseLike<T>;

/** "transient" promises that nothing happened. A write that may have, or still may, is "outcome-unknown". */
export type Fault =
  | "not-found"
  | "exists"
  | "changed"
  | "no-space"
  | "denied"
  | "read-only"
  | "transient"
  | "outcome-unknown"
  | "invalid"
  | "unsupported"
  | "failed";

/** A failed store call. Its message reaches users, so it holds no secret. */
export class StoreError extends Error {
  override name = "StoreError";

  constructor(
    readonly fault: Fault,
    message: string = fault,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface Metadata {
  kind: "object" | "directory" | "other";
  size: number;
  /** When it last changed, in milliseconds since 1970. */
  modified?: number;
  /** The CRC-32 of the whole object, if the store itself vouches for it. */
  crc32?: number;
  /** A tag that changes whenever the bytes do. Overwriting needs it. */
  version?: string;
  /** The token that the object was published with. */
  token?: string;
}

/** To hold streams, a store has `append` or `multipart`. It may keep the bytes that it is given. */
export interface Store {
  /** Where the root is, for messages. */
  readonly location?: string;
  readonly append?: Append;
  readonly multipart?: Multipart;
  /** Creates an object, whole or not at all, and durably. "exists" if the name is taken. */
  put(name: string, bytes: Uint8Array): Awaitable<void>;
  /** So many bytes; fewer only if the object ends first. */
  read(name: string, offset: number, length: number): Awaitable<Uint8Array>;
  /** Describes a name, without following a link. "not-found" if it is free. */
  stat(name: string): Awaitable<Metadata>;
  /** The own names directly in a directory that start with `prefix`. A missing directory is empty.
   * It may stop early once it has more than `most`, since the caller then uses none of them. */
  list(directory: string, prefix: string, most?: number): Awaitable<[string, Metadata][]>;
  /** Deletes one object. A name that is free already is a success. */
  delete(name: string): Awaitable<void>;
}

/** The capability of disks. Nothing here is durable until it is synced. */
export interface Append {
  /** Creates an empty file, and any directory above it. "exists" if the name is taken. */
  create(name: string): Awaitable<AppendFile>;
  /** Makes durable the bytes of a file that someone else wrote. */
  syncExisting(name: string): Awaitable<void>;
  /** Makes durable the names directly in a directory. */
  syncDirectory(directory: string): Awaitable<void>;
  /**
   * Gives a file another name, in the same step as it checks what that name holds. `expected` is "" if
   * it must be free, else "exists". Or it is the version that may be replaced, else "changed".
   */
  rename(from: string, to: string, expected: string): Awaitable<void>;
  /** Removes a directory if it is empty. */
  removeEmptyDirectory?(directory: string): Awaitable<void>;
  /** The name of the network or FUSE filesystem that a directory is on, for `doctor`. */
  sharedFilesystem?(directory: string): string | undefined;
  /** A shortcut: continues `crc` over a range of a file. With undefined, the range is read. */
  crc32?(name: string, offset: number, length: number, crc: number): Awaitable<number | undefined>;
}

export interface AppendFile {
  append(bytes: Uint8Array): Awaitable<void>;
  /**
   * Called before the first byte: lets nobody read this file who cannot read the file `name`. That is
   * its target, which may not exist, or a file that it will copy.
   */
  restrictTo?(name: string): Awaitable<void>;
  /** Makes the bytes durable. It must not be retried after a failure. */
  sync(): Awaitable<void>;
  /** Releases the file, without a sync. */
  close(): Awaitable<void>;
}

export interface PartLimits {
  /** Bytes in each part that a new stream sends. */
  partSize: number;
  /** Bytes in the largest part. */
  maxPartSize: number;
  /** Parts in one upload. */
  maxParts: number;
  /** Requests that one stream keeps under way. */
  concurrency: number;
}

export interface Upload {
  name: string;
  id: string;
}

/** A range of an object, which must still have `version` if there is one; else "changed". */
export interface Source {
  name: string;
  version?: string;
  offset: number;
  length: number;
}

/** The capability of object stores. `expected` is as for `Append.rename`, or undefined for no condition. */
export interface Multipart {
  readonly limits: PartLimits;
  /** How many small calls, of the store's and of these, may be under way at once; 1 by default. */
  readonly atOnce?: number;
  /** Writes a whole object, and keeps `token` with it for `stat`. */
  send(
    name: string,
    bytes: Uint8Array,
    crc32: number,
    token?: string,
    expected?: string,
  ): Awaitable<void>;
  /** Opens an upload, and gives its id. */
  begin(name: string, token?: string): Awaitable<string>;
  /** Uploads a part, numbered from 1. Gives its tag, which differs for other bytes. */
  sendPart(upload: Upload, number: number, bytes: Uint8Array, crc32: number): Awaitable<string>;
  copyPart(upload: Upload, number: number, source: Source): Awaitable<string>;
  /** Makes the object from the parts. One with another tag by now is "changed". */
  complete(upload: Upload, tags: string[], expected?: string): Awaitable<void>;
  /** Drops an upload. One that is gone already is a success. */
  abort(upload: Upload): Awaitable<void>;
  /** The number and tag of each part. */
  parts(upload: Upload): Awaitable<[number, string][]>;
  /** The open uploads for exactly this name, and when each began. */
  uploads(name: string): Awaitable<{ id: string; began?: number }[]>;
}

/** The WIT's `storage`, over calls on a store. It only converts values. */

import { faultOf, type Dispatch } from "../dispatch.js";
import type * as Wit from "../generated/interfaces/onceward-core-storage.js";
import { StoreError, type Metadata, type PartLimits } from "../store.js";

/** The key that the generated bindings use. */
export const DISPOSE: symbol = Symbol.dispose ?? Symbol.for("dispose");

export interface Channel {
  appends: boolean;
  limits?: PartLimits;
  /** Waits for the answer. */
  call: Dispatch;
  /** Does not. With a number, "wait" gives the answer later. */
  start(method: string, args: unknown[], transfer?: number): void;
}

const PAGE = 1000;
const AT_ONCE = 16;
let lastNumber = 0;

/** Any other exception, or an answer of a wrong type, would stop the component for good. */
function guarded<T>(act: () => T): T {
  try {
    return act();
  } catch (thrown) {
    throw Object.assign(new Error(), { payload: faultOf(thrown) });
  }
}

function wrong(what: string): never {
  throw new StoreError("failed", `the store's answer is not ${what}`);
}

const asText = (value: unknown): string => (typeof value === "string" ? value : wrong("text"));
const asCount = (value: unknown): number =>
  Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : wrong("a count");
const asTime = (value?: number | null) =>
  value == null ? undefined : BigInt(Math.max(0, Math.floor(value)));
const expected = (condition?: Wit.Condition) =>
  condition && (condition.tag === "version" ? condition.val : "");

function metadata({ kind, size, modified, crc32, version, token }: Metadata): Wit.Metadata {
  return {
    kind: ["object", "directory", "other"].includes(kind) ? kind : wrong("metadata"),
    size: BigInt(asCount(size)),
    modified: asTime(modified),
    crc32: crc32 == null ? undefined : asCount(crc32),
    version: asText(version ?? ""),
    token: asText(token ?? ""),
  };
}

class Part {
  constructor(readonly channel: Channel) {}

  protected tell(method: string, ...args: unknown[]): void {
    guarded(() => this.channel.call(method, args));
  }

  protected ask<T>(convert: (answer: never) => T, method: string, ...args: unknown[]): T {
    return guarded(() => convert(this.channel.call(method, args) as never));
  }

  /** For calls whose failure changes nothing. */
  protected hint(method: string, ...args: unknown[]): void {
    try {
      this.tell(method, ...args);
    } catch {
      return;
    }
  }
}

class Store extends Part {
  put(name: string, bytes: Uint8Array): void {
    this.tell("put", name, bytes);
  }

  read(name: string, offset: bigint, length: number): Uint8Array {
    return this.ask(
      (bytes: unknown) => (bytes instanceof Uint8Array ? bytes : wrong("bytes")),
      "read",
      name,
      Number(offset),
      length,
    );
  }

  stat(name: string): Wit.Metadata {
    return this.ask(metadata, "stat", name);
  }

  list(directory: string, prefix: string): Listing {
    return this.ask(
      (entries: [string, Metadata][]) => new Listing(entries),
      "list",
      directory,
      prefix,
    );
  }

  delete(name: string): void {
    this.tell("delete", name);
  }

  asAppend(): Append | undefined {
    return this.channel.appends ? new Append(this.channel) : undefined;
  }

  asMultipart(): Multipart | undefined {
    return this.channel.limits && new Multipart(this.channel);
  }

  asHistory(): undefined {}
}

class Listing {
  #at = 0;

  constructor(readonly entries: [string, Metadata][]) {}

  next(): [string, Wit.Metadata][] | undefined {
    return guarded(() => {
      const page = this.entries.slice(this.#at, (this.#at += PAGE));
      return page.length ? page.map(([own, found]) => [asText(own), metadata(found)]) : undefined;
    });
  }
}

class Append extends Part {
  create(name: string): File {
    const file = new File(this.channel);
    this.tell("append.create", file.number, name);
    return file;
  }

  syncExisting(name: string): void {
    this.tell("append.syncExisting", name);
  }

  syncDirectory(directory: string): void {
    this.tell("append.syncDirectory", directory);
  }

  rename(from: string, to: string, condition: Wit.Condition): void {
    this.tell("append.rename", from, to, expected(condition));
  }

  removeEmptyDirectory(directory: string): void {
    this.hint("append.removeEmptyDirectory", directory);
  }

  crc32(name: string, offset: bigint, length: bigint, crc: number): number | undefined {
    return this.ask(
      (crc?: number) => (crc == null ? undefined : asCount(crc)),
      "append.crc32",
      name,
      Number(offset),
      Number(length),
      crc,
    );
  }
}

class File extends Part {
  readonly number = ++lastNumber;

  write(bytes: Uint8Array): void {
    this.tell("file.append", this.number, bytes);
  }

  sync(): void {
    this.tell("file.sync", this.number);
  }

  copy(source: string, _offset: bigint, length: bigint): bigint {
    if (length === 0n) this.tell("file.restrictTo", this.number, source);
    return 0n;
  }

  [DISPOSE](): void {
    this.hint("file.close", this.number);
  }
}

class Transfer extends Part {
  readonly #number = ++lastNumber;

  constructor(
    channel: Channel,
    readonly method: string,
    args: unknown[],
  ) {
    super(channel);
    channel.start(method, args, this.#number);
  }

  wait(): string {
    return this.ask(
      (tag) => (this.method.endsWith("Part") ? asText(tag) : ""),
      "wait",
      this.#number,
    );
  }

  [DISPOSE](): void {
    this.channel.start("forget", [this.#number]);
  }
}

class Multipart extends Part {
  #exclusion: Wit.Exclusion = "unproven";

  limits(): Wit.PartLimits {
    const limits = this.channel.limits!;
    return { ...limits, maxPartSize: BigInt(limits.maxPartSize) };
  }

  exclusion(): Wit.Exclusion {
    return this.#exclusion;
  }

  rememberProven(): void {
    this.#exclusion = "proven";
  }

  send(
    name: string,
    bytes: Uint8Array,
    crc32: number,
    token?: string,
    condition?: Wit.Condition,
  ): Transfer {
    return new Transfer(this.channel, "multipart.send", [
      name,
      bytes,
      crc32,
      token,
      expected(condition),
    ]);
  }

  begin(name: string, token?: string): string {
    return this.ask(asText, "multipart.begin", name, token);
  }

  sendPart(upload: Wit.Upload, number: number, bytes: Uint8Array, crc32: number): Transfer {
    return new Transfer(this.channel, "multipart.sendPart", [upload, number, bytes, crc32]);
  }

  copyPart(
    upload: Wit.Upload,
    number: number,
    { name, version, offset, length }: Wit.Source,
  ): Transfer {
    const source = { name, version, offset: Number(offset), length: Number(length) };
    return new Transfer(this.channel, "multipart.copyPart", [upload, number, source]);
  }

  complete(upload: Wit.Upload, tags: string[], condition?: Wit.Condition): void {
    this.tell("multipart.complete", upload, tags, expected(condition));
  }

  abort(upload: Wit.Upload): void {
    this.tell("multipart.abort", upload);
  }

  parts(upload: Wit.Upload): [number, string][] {
    return this.ask(
      (parts: unknown[][]) =>
        parts.map(([number, tag]): [number, string] => [asCount(number), asText(tag)]),
      "multipart.parts",
      upload,
    );
  }

  uploads(name: string): [string, bigint | undefined][] {
    const convert = (open: { id: string; began?: number }[]) =>
      open.map(({ id, began }): [string, bigint | undefined] => [asText(id), asTime(began)]);
    return this.ask(convert, "multipart.uploads", name);
  }

  deleteMany(names: string[]): Wit.Result<void, Wit.StoreError>[] {
    const results: Wit.Result<void, Wit.StoreError>[] = [];
    for (let at = 0; at < names.length; at += AT_ONCE) {
      for (const deletion of names
        .slice(at, at + AT_ONCE)
        .map((name) => new Transfer(this.channel, "delete", [name]))) {
        try {
          deletion.wait();
          results.push({ tag: "ok", val: undefined });
        } catch (error) {
          results.push({ tag: "err", val: (error as { payload: Wit.StoreError }).payload });
        }
      }
    }
    return results;
  }
}

export const storage = { Store, Listing, Append, File, Transfer, Multipart, History: class {} };

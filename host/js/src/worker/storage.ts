/** The WIT's `storage`, over calls on a store. It only converts values. */

import { faultOf, type Dispatch } from "../dispatch.js";
import type * as Wit from "../generated/interfaces/onceward-core-storage.js";
import { StoreError, type Metadata, type PartLimits } from "../store.js";

/** The key that the generated bindings use. */
export const DISPOSE: symbol = Symbol.dispose ?? Symbol.for("dispose");

export interface Channel {
  appends: boolean;
  limits?: PartLimits;
  atOnce?: number;
  /** Waits for the answer. */
  call: Dispatch;
  /** Does not. With a number, "wait" gives the answer later. */
  start(method: string, args: unknown[], transfer?: number): void;
}

const PAGE = 1000;
/** Deletes of one call that are under way together. */
const AT_ONCE = 16;
const MOST_AT_ONCE = 1024;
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

const asBytes = (bytes: unknown) => (bytes instanceof Uint8Array ? bytes : wrong("bytes"));
const asEntries = (entries: [string, Metadata][]) =>
  entries.map(([own, found]): [string, Wit.Metadata] => [asText(own), metadata(found)]);
const asParts = (parts: unknown[][]) =>
  parts.map(([number, tag]): [number, string] => [asCount(number), asText(tag)]);
const asUploads = (open: { id: string; began?: number }[]) =>
  open.map(({ id, began }): [string, bigint | undefined] => [asText(id), asTime(began)]);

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
    return this.ask(asBytes, "read", name, Number(offset), length);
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
      return page.length ? asEntries(page) : undefined;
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

/** A call on the store that is under way. */
class Request extends Part {
  readonly #number = ++lastNumber;

  constructor(channel: Channel, method: string, args: unknown[]) {
    super(channel);
    channel.start(method, args, this.#number);
  }

  wait<T>(convert: (answer: never) => T): T {
    return this.ask(convert, "wait", this.#number);
  }

  forget(): void {
    this.channel.start("forget", [this.#number]);
  }
}

class Transfer {
  constructor(
    readonly requests: Request[],
    readonly answer: () => Wit.Answer,
  ) {}

  wait(): string {
    const answer = this.answer();
    return answer.tag === "id" ? answer.val : "";
  }

  [DISPOSE](): void {
    this.requests.forEach((request) => request.forget());
  }
}

const done = (): Wit.Answer => ({ tag: "done" });
const id = (text: unknown): Wit.Answer => ({ tag: "id", val: asText(text) });

function outcomeOf(deletion: Request): Wit.Result<void, Wit.StoreError> {
  try {
    deletion.wait(done);
    return { tag: "ok", val: undefined };
  } catch (error) {
    return { tag: "err", val: (error as { payload: Wit.StoreError }).payload };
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
    return this.#start(done, "multipart.send", name, bytes, crc32, token, expected(condition));
  }

  begin(name: string, token?: string): string {
    return this.ask(asText, "multipart.begin", name, token);
  }

  sendPart(upload: Wit.Upload, number: number, bytes: Uint8Array, crc32: number): Transfer {
    return this.#start(id, "multipart.sendPart", upload, number, bytes, crc32);
  }

  copyPart(
    upload: Wit.Upload,
    number: number,
    { name, version, offset, length }: Wit.Source,
  ): Transfer {
    const source = { name, version, offset: Number(offset), length: Number(length) };
    return this.#start(id, "multipart.copyPart", upload, number, source);
  }

  complete(upload: Wit.Upload, tags: string[], condition?: Wit.Condition): void {
    this.tell("multipart.complete", upload, tags, expected(condition));
  }

  abort(upload: Wit.Upload): void {
    this.tell("multipart.abort", upload);
  }

  parts(upload: Wit.Upload): [number, string][] {
    return this.ask(asParts, "multipart.parts", upload);
  }

  uploads(name: string): [string, bigint | undefined][] {
    return this.ask(asUploads, "multipart.uploads", name);
  }

  deleteMany(names: string[]): Wit.Result<void, Wit.StoreError>[] {
    const results = [];
    for (let at = 0; at < names.length; at += AT_ONCE) {
      results.push(...this.#startDeletes(names.slice(at, at + AT_ONCE)).map(outcomeOf));
    }
    return results;
  }

  atOnce(): number {
    const { atOnce = 1 } = this.channel;
    return Number.isInteger(atOnce) ? Math.min(Math.max(atOnce, 1), MOST_AT_ONCE) : 1;
  }

  start({ tag, val }: Wit.Call): Transfer {
    switch (tag) {
      case "put":
        return this.#start(done, "put", ...val);
      case "read": {
        const [name, offset, length] = val;
        const bytes = (read: unknown): Wit.Answer => ({ tag: "bytes", val: asBytes(read) });
        return this.#start(bytes, "read", name, Number(offset), length);
      }
      case "stat":
        return this.#start((found) => ({ tag: "metadata", val: metadata(found) }), "stat", val);
      case "list": {
        const page = (entries: [string, Metadata][]): Wit.Answer =>
          entries.length > PAGE ? { tag: "too-many" } : { tag: "entries", val: asEntries(entries) };
        return this.#start(page, "list", ...val, PAGE);
      }
      case "delete":
        return this.#start(done, "delete", val);
      case "begin":
        return this.#start(id, "multipart.begin", ...val);
      case "complete":
        return this.#start(done, "multipart.complete", val[0], val[1], expected(val[2]));
      case "abort":
        return this.#start(done, "multipart.abort", val);
      case "parts":
        return this.#start((parts) => ({ tag, val: asParts(parts) }), "multipart.parts", val);
      case "uploads":
        return this.#start((open) => ({ tag, val: asUploads(open) }), "multipart.uploads", val);
      case "delete-many": {
        const first = this.#startDeletes(val.slice(0, AT_ONCE));
        const all = () => [...first.map(outcomeOf), ...this.deleteMany(val.slice(AT_ONCE))];
        return new Transfer(first, () => ({ tag: "deleted", val: all() }));
      }
      case "revisions":
        throw new TypeError("no store here has a history");
    }
  }

  #start(convert: (answer: never) => Wit.Answer, method: string, ...args: unknown[]): Transfer {
    const request = new Request(this.channel, method, args);
    return new Transfer([request], () => request.wait(convert));
  }

  #startDeletes(names: string[]): Request[] {
    return names.map((name) => new Request(this.channel, "delete", [name]));
  }
}

export const storage = { Store, Listing, Append, File, Transfer, Multipart, History: class {} };

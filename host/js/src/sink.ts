/** Sinks: records go in, rolled files come out, and no crash loses or repeats one. */

import type { Client } from "./client.js";
import type { Connection } from "./connection.js";
import { invalid, InvalidError, unsaved } from "./errors.js";
import type { Ref } from "./protocol.js";
import { Queue } from "./queue.js";
import type { Progress } from "./reports.js";
import type { Store } from "./store.js";
import { startStream, streamOptions, type Stream } from "./stream.js";
import { bytesOf, copyOf, count, settings, text, type Data } from "./values.js";

/** All but `name` and `state` may change from one run to the next. Times are in milliseconds. */
export interface SinkOptions {
  /** Lets many sinks share a directory. */
  name?: string;
  /** Ends the name of each file. Compression adds its own ending. */
  suffix?: string;
  /** Starts each file. */
  header?: Data;
  compression?: "gzip";
  /** Files roll at 128 MiB, at 15 minutes, and after 60 idle seconds. */
  rollSize?: number;
  rollAge?: number;
  rollIdle?: number;
  /** Files open at once; 128 by default. */
  maxOpen?: number;
  /** Keeps the state below a directory of any client, and not beside the files. */
  state?: [Client, string];
  /** After an `IndeterminateError`: the pending file counts as published and consumed. */
  assumePublished?: boolean;
  /** The last checkpoint that your coordinator completed, or 0. */
  restore?: number;
}

const MOST_IN_A_RECORD = 16 << 20;
const MOST_IN_A_BATCH = 1 << 20;

/** What the component has said on opening. */
interface Opened {
  resource: Ref;
  position?: Uint8Array;
  /** See the WIT's `pace`. */
  pace: { gatheredBytes: number; gatheredPartitions: number; rolledFiles: number };
}

/** The records that wait for one partition, and where each ends. */
class Gathered {
  bytes = new Uint8Array(0);
  readonly ends: number[] = [];
  /** When the first and the last of them came. */
  first = 0;
  last = 0;

  get size(): number {
    return this.ends.at(-1) ?? 0;
  }

  push(record: Uint8Array): void {
    const [start, end] = [this.size, this.size + record.length];
    if (end > this.bytes.length) {
      const grown = new Uint8Array(Math.max(end, 2 * this.bytes.length));
      grown.set(this.bytes);
      this.bytes = grown;
    }
    this.bytes.set(record, start);
    this.last = Date.now();
    if (!this.ends.length) this.first = this.last;
    this.ends.push(end);
  }
}

/** A frame that stands alone, so that a file can end, or resume, after any. */
async function frame(bytes: Uint8Array<ArrayBuffer>, compression?: "gzip"): Promise<Uint8Array> {
  if (!compression || !bytes.length) return bytes;
  const packed = new Blob([bytes]).stream().pipeThrough(new CompressionStream(compression));
  return new Uint8Array(await new Response(packed).arrayBuffer());
}

/**
 * The one writer of a directory's files with one name. Opening it again fences this one.
 *
 * A record that is refused changes nothing. After any other error, open the sink again.
 */
export class Sink {
  readonly #connection: Connection;
  readonly #resource: Ref;
  readonly #location: string;
  readonly #stateStore: Store;
  readonly #pace: Opened["pace"];
  readonly #compression?: "gzip";
  /** That of whole files, which are not compressed. */
  readonly #suffix: string;
  /** A frame is never split, so it is no larger than a file may be. */
  readonly #batchSize: number;
  readonly #queue = new Queue();
  readonly #gathered = new Map<string, Gathered>();
  #gatheredBytes = 0;
  #rolled = 0;
  /** A failure that lost gathered records: nothing after it may seem to succeed. */
  #failure?: { error: unknown };

  /** Where the source had to go on from when the sink was opened; null for a new sink. */
  readonly position: Uint8Array | null;

  private constructor(
    connection: Connection,
    directory: string,
    options: SinkOptions,
    { resource, position, pace }: Opened,
  ) {
    this.position = position ?? null;
    this.#pace = pace;
    this.#connection = connection;
    this.#resource = resource;
    this.#location = connection.locate(directory);
    this.#stateStore = options.state?.[0].store ?? connection.store;
    this.#compression = options.compression;
    const { suffix = "" } = options;
    this.#suffix = options.compression ? suffix.replace(/\.gz$/, "") : suffix;
    this.#batchSize = Math.min(options.rollSize ?? Infinity, MOST_IN_A_BATCH);
    connection.own(this, resource);
  }

  /** @internal */
  static async open(
    connection: Connection,
    directory: string,
    options: SinkOptions,
  ): Promise<Sink> {
    const set = settings(options, {
      name: "text",
      suffix: "text",
      header: "own",
      compression: "own",
      rollSize: "u64",
      rollAge: "u64",
      rollIdle: "u64",
      maxOpen: "u32",
      state: "own",
      assumePublished: "flag",
      restore: "u64",
    });
    const { compression, suffix = "", state } = options;
    if (compression !== undefined) {
      if (compression !== "gzip") throw invalid('the compression is "gzip"');
      set.encoding = [compression];
      set.suffix = [suffix.endsWith(".gz") ? suffix : `${suffix}.gz`];
    }
    set.header = [await frame(copyOf(options.header ?? ""), compression)];
    if (state) set.state = [await connection.clientFor(state[0].store), text(state[1])];
    const [resource, position] = await connection.callAcross<[Ref, Uint8Array?]>(
      state?.[0].store ?? connection.store,
      "sinks.Sink",
      "open",
      await connection.client,
      directory,
      { build: "sinks.SinkOptions", set },
    );
    const pace = await connection.call<Opened["pace"]>(resource, "pace");
    return new Sink(connection, directory, options, { resource, position, pace });
  }

  /** Whether so many files have rolled that a checkpoint should not wait for its time. */
  get wantsCheckpoint(): boolean {
    return this.#rolled >= this.#pace.rolledFiles;
  }

  /**
   * Adds one record, with its line ending. It must not change until the promise settles. A partition is a
   * directory, such as `day=1`.
   */
  async write(record: Data, partition = ""): Promise<void> {
    const bytes = bytesOf(record);
    count(bytes.length, "a record's length", MOST_IN_A_RECORD);
    if (this.#queue.isIdle && !this.#failure && this.#hasRoom(partition, bytes.length)) {
      return this.#gather(partition, bytes);
    }
    await this.#run(async () => {
      if (this.#hasRoom(partition, bytes.length)) return this.#gather(partition, bytes);
      // A write of nothing has the partition checked, before a record depends on it.
      if (!this.#gathered.has(partition))
        await this.#send(text(partition), new Uint8Array(), [], 0);
      const { gatheredBytes, gatheredPartitions } = this.#pace;
      const isFull =
        this.#gatheredBytes >= gatheredBytes || this.#gathered.size >= gatheredPartitions;
      await this.#flush(isFull ? undefined : partition);
      this.#gathered.set(partition, new Gathered());
      this.#gather(partition, bytes);
    });
  }

  /** Sets the header for the records that follow. If it is another, they start new files. */
  setHeader(header: Data): Promise<void> {
    return this.#flushed(async () =>
      this.#call("setHeader", await frame(copyOf(header), this.#compression)),
    );
  }

  /** Ends every open file. The next checkpoint publishes them. */
  roll(): Promise<void> {
    return this.#flushed(() => this.#call("roll"));
  }

  /**
   * Adds a whole file that `fill` writes, for a format with a footer. If that fails, it is dropped. It has
   * the sink's suffix by default, and neither header nor compression.
   */
  async writeFile(
    fill: (file: Stream) => Promise<unknown>,
    options: { partition?: string; suffix?: string } = {},
  ): Promise<void> {
    settings(options, { partition: "text", suffix: "text" });
    const { partition = "", suffix = this.#suffix } = options;
    const [target, ticket] = await this.#flushed(() =>
      this.#call<[string, { lineage: bigint }]>("beginFile", partition, suffix),
    );
    const owner = {
      confirmFailure: (code: string) => this.#call("confirmFailure", code),
      release: () => this.#call("dropFile", ticket.lineage),
    };
    let file;
    try {
      file = await startStream(
        this.#connection,
        target,
        { ...streamOptions({}), set: { ticket: [ticket] } },
        owner,
      );
      await fill(file);
      const sealed = await file.seal();
      await this.#run(() => this.#call("addFile", sealed));
      this.#rolled++;
      this.#connection.unsaved.add(this.#resource, this.#location);
    } finally {
      // Once the file is added, this changes nothing.
      await (file?.[Symbol.asyncDispose]() ?? owner.release()).catch(() => undefined);
    }
  }

  /** Makes all records so far durable together with `position`, and publishes the rolled files. */
  async checkpoint(position: Data): Promise<Progress> {
    return this.#save("checkpoint", [copyOf(position), BigInt(Date.now())]);
  }

  /** Rolls and publishes every file. A later run goes on from `position`. */
  async finish(position: Data): Promise<Progress> {
    return this.#save("finish", [copyOf(position)]);
  }

  /** The first phase, for your own coordinator: as `checkpoint`, but it publishes nothing. */
  async prepare(number: number, position: Data): Promise<void> {
    await this.#save("prepare", [numbered(number), copyOf(position), BigInt(Date.now())]);
  }

  /** The second phase, for this checkpoint and those before it. */
  commit(number: number): Promise<Progress> {
    return this.#run(
      async () => JSON.parse(await this.#call<string>("commit", numbered(number))) as Progress,
    );
  }

  /** Forgets a prepared checkpoint. Its records belong to the next one. */
  abort(number: number): Promise<void> {
    return this.#run(() => this.#call("abort", numbered(number)));
  }

  /** Lets go of the sink as a crash would: the records since the last checkpoint are dropped. */
  async abandon(): Promise<void> {
    await this.#end();
  }

  /** Lets go of the sink. It fails with `unsaved` if that drops records. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (await this.#end()) throw unsaved(this.#location);
  }

  /** Says whether records are dropped that no error has told of. */
  #end(): Promise<boolean> {
    return this.#queue.run(() => {
      const isDropping = this.#connection.unsaved.delete(this.#resource);
      this.#failure ??= { error: invalid("the sink has ended") };
      this.#connection.drop(this.#resource);
      return Promise.resolve(isDropping);
    });
  }

  #hasRoom(partition: string, length: number): boolean {
    const size = this.#gathered.get(partition)?.size ?? Infinity;
    return size + length <= this.#batchSize && this.#gatheredBytes < this.#pace.gatheredBytes;
  }

  #gather(partition: string, record: Uint8Array): void {
    if (!record.length) return;
    this.#gathered.get(partition)?.push(record);
    this.#connection.unsaved.add(this.#resource, this.#location);
    this.#gatheredBytes += record.length;
  }

  async #flush(only?: string): Promise<void> {
    for (const partition of only === undefined ? [...this.#gathered.keys()] : [only]) {
      const batch = this.#gathered.get(partition);
      this.#gathered.delete(partition);
      if (!batch?.size) continue;
      this.#gatheredBytes -= batch.size;
      try {
        const bytes = await frame(batch.bytes.subarray(0, batch.size), this.#compression);
        await this.#send(partition, bytes, this.#compression ? [] : batch.ends, batch.first);
        if (batch.last !== batch.first) await this.#call("touch", partition, BigInt(batch.last));
      } catch (error) {
        this.#failure = { error };
        this.#connection.unsaved.delete(this.#resource);
        throw error;
      }
    }
  }

  async #send(partition: string, bytes: Uint8Array, ends: number[], time: number): Promise<void> {
    this.#rolled = await this.#call(
      "write",
      partition,
      bytes,
      Uint32Array.from(ends),
      BigInt(time),
    );
  }

  #save(method: string, args: unknown[]): Promise<Progress> {
    return this.#flushed(async () => {
      const progress = await this.#call<string | undefined>(method, ...args).catch((error) => {
        // After any other error the caller knows that the sink has ended.
        if (!(error instanceof InvalidError)) this.#connection.unsaved.delete(this.#resource);
        throw error;
      });
      this.#rolled = 0;
      this.#connection.unsaved.delete(this.#resource);
      return JSON.parse(progress ?? "null") as Progress;
    });
  }

  #flushed<T>(step: () => Promise<T>): Promise<T> {
    return this.#run(() => this.#flush().then(step));
  }

  #run<T>(step: () => Promise<T>): Promise<T> {
    return this.#queue.run(async () => {
      if (this.#failure) throw this.#failure.error;
      return step();
    });
  }

  #call<T = void>(method: string, ...args: unknown[]): Promise<T> {
    return this.#connection.callAcross<T>(this.#stateStore, this.#resource, method, ...args);
  }
}

function numbered(number: number): bigint {
  return BigInt(count(number, "a checkpoint's number"));
}

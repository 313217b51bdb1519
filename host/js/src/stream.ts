/** A stream: bytes that are staged, persisted to handles, and published in one step. */

import type { Connection } from "./connection.js";
import { invalid, OncewardError } from "./errors.js";
import type { Build, Ref } from "./protocol.js";
import { Queue } from "./queue.js";
import { bytesOf, settings, type Data } from "./values.js";

/** A durable prefix of a stream: small, checksummed bytes that resume it in any process or language. */
export type Handle = Uint8Array;

export interface StreamOptions {
  /** The commit may replace the file that is there now, and no later one. */
  overwrite?: boolean;
  /** Open: stage in this directory of the same store, not in `.onceward` beside the target. */
  staging?: string;
  /** Recover: check only lengths now, and the checksums when the stream is sealed. */
  deferChecksums?: boolean;
  /** Recover: keep only so many bytes. */
  resumeAt?: number;
}

/** @internal The job or sink that a stream is published by. */
export interface Owner {
  /** Fails with the error to report in place of one with this code, if there is any. */
  confirmFailure(code: string): Promise<void>;
  release(): Promise<void>;
}

/** @internal */
export function streamOptions(options: StreamOptions): Build {
  const rules = {
    overwrite: "flag",
    staging: "text",
    deferChecksums: "flag",
    resumeAt: "u64",
  } as const;
  return { build: "writer.StreamOptions", set: settings(options, rules) };
}

/** A successor's cleanup looks like a loss, so the stream's owner has its say first. */
async function explain(error: unknown, owner?: Owner): Promise<never> {
  if (error instanceof OncewardError) await owner?.confirmFailure(error.code);
  throw error;
}

const BLOCK = 1 << 20;
const BLOCKS_UNDER_WAY = 4;

/** Gathers writes into blocks, and fills the next while the worker stores those before. */
class Blocks {
  #block?: Uint8Array<ArrayBuffer>;
  #filled = 0;
  readonly #underWay: Promise<ArrayBuffer | undefined>[] = [];
  /** A failed write leaves a hole, so nothing after it may seem to succeed. */
  #failure?: Error;

  constructor(
    readonly connection: Connection,
    readonly resource: Ref,
  ) {}

  /** Takes the bytes if there is room for them and more. */
  tryAdd(bytes: Uint8Array): boolean {
    if (!this.#block || this.#failure || this.#filled + bytes.length >= BLOCK) return false;
    this.#block.set(bytes, this.#filled);
    this.#filled += bytes.length;
    return true;
  }

  async add(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length;) {
      const spare =
        this.#underWay.length >= BLOCKS_UNDER_WAY ? await this.#underWay.shift() : undefined;
      this.#check();
      this.#block ??= spare ? new Uint8Array(spare) : new Uint8Array(BLOCK);
      const taken = bytes.subarray(at, at + BLOCK - this.#filled);
      this.#block.set(taken, this.#filled);
      at += taken.length;
      this.#filled += taken.length;
      if (this.#filled === BLOCK) this.#send();
    }
  }

  async drain(): Promise<void> {
    this.#send();
    const spare = (await Promise.all(this.#underWay.splice(0))).pop();
    this.#check();
    this.#block ??= spare && new Uint8Array(spare);
  }

  #send(): void {
    if (!this.#block || !this.#filled) return;
    const sent = this.connection.writeBlock(this.resource, this.#block.subarray(0, this.#filled));
    this.#underWay.push(sent.catch((error: Error) => void (this.#failure ??= error)));
    this.#block = undefined;
    this.#filled = 0;
  }

  #check(): void {
    if (this.#failure) throw this.#failure;
  }
}

/**
 * A file being written. Nothing is durable before `persist()`, and only `commit()` publishes.
 *
 * It is a `WritableStream`, so `pipeline()` and `pipeTo()` write to it. Closing it seals it, and
 * aborting it lets go of it as a crash would.
 */
export class Stream extends WritableStream<Data> {
  readonly #blocks: Blocks;
  readonly #queue = new Queue();
  readonly #owner?: Owner;
  #position: number;
  #isOpen = true;
  #hasEnded = false;
  #isWriterDone = false;

  /** @internal */
  constructor(connection: Connection, resource: Ref, position: number, owner?: Owner) {
    super({
      write: (data) =>
        this.write(data).catch(async (error) => {
          // A pipe does not abort a stream that has failed by itself.
          await this[Symbol.asyncDispose]().catch(() => undefined);
          throw error;
        }),
      close: async () => {
        this.#isWriterDone = true;
        if (!this.#hasEnded) await this.seal();
      },
      abort: () => this[Symbol.asyncDispose](),
    });
    this.#blocks = new Blocks(connection, resource);
    this.#position = position;
    this.#owner = owner;
    connection.own(this, resource);
  }

  /** How many bytes it has been given, durable or not. */
  get position(): number {
    return this.#position;
  }

  /** Adds bytes, which must not change until the promise settles. A failure may show only in a later call. */
  async write(data: Data): Promise<void> {
    if (!this.#isOpen) throw invalid("the stream is closed");
    const bytes = bytesOf(data);
    this.#position += bytes.length;
    if (!this.#queue.isIdle || !this.#blocks.tryAdd(bytes))
      await this.#run(() => this.#blocks.add(bytes));
  }

  /** Makes everything written durable, and gives the handle that resumes from here. */
  persist(): Promise<Handle> {
    return this.#isOpen ? this.#run(() => this.#drained("persist")) : this.seal();
  }

  /** Ends the stream without publishing it, and gives the handle that does. It can be repeated. */
  async seal(): Promise<Handle> {
    this.#stopWrites();
    return this.#run(() => this.#drained("seal"));
  }

  /** Seals and publishes. False if the same bytes were there. After a failure it can be repeated. */
  async commit(): Promise<boolean> {
    // The component refuses the commit of a stream that has an owner, which then goes on.
    if (!this.#owner) this.#stopWrites();
    return this.#run(async () => {
      const outcome = await this.#drained<string>("commit");
      this.#end();
      return outcome === "published";
    });
  }

  /** Deletes all that the stream has staged, which voids its handles. */
  discard(): Promise<void> {
    this.#isOpen = false;
    return this.#run(async () => {
      await this.#call("discard");
      this.#end();
      await this.#owner?.release();
    });
  }

  /** Lets go of the stream. It publishes nothing and deletes nothing. */
  [Symbol.asyncDispose](): Promise<void> {
    this.#isOpen = false;
    return this.#queue.run(async () => {
      this.#end();
      await this.#owner?.release();
    });
  }

  /** A pipe that has failed says so before it aborts us, and a writer may have chunks in its queue. */
  #stopWrites(): void {
    if (this.locked && !this.#isWriterDone) {
      throw invalid(
        "a pipe or writer holds the stream and has not closed it, so it may not be whole",
      );
    }
    this.#isOpen = false;
  }

  #run<T>(step: () => Promise<T>): Promise<T> {
    return this.#queue.run(() => step().catch((error) => explain(error, this.#owner)));
  }

  async #drained<T>(method: string): Promise<T> {
    await this.#blocks.drain();
    return this.#call(method);
  }

  async #call<T>(method: string): Promise<T> {
    if (this.#hasEnded) throw invalid("the stream has ended");
    return this.#blocks.connection.call<T>(this.#blocks.resource, method);
  }

  #end(): void {
    this.#hasEnded = true;
    this.#blocks.connection.drop(this.#blocks.resource);
  }
}

/** @internal Opens a target, or recovers a handle. */
export async function startStream(
  connection: Connection,
  from: string | Handle,
  options: Build,
  owner?: Owner,
): Promise<Stream> {
  try {
    const method = typeof from === "string" ? "open" : "recover";
    const resource = await connection.call<Ref>(await connection.client, method, from, options);
    return new Stream(
      connection,
      resource,
      Number(await connection.call<bigint>(resource, "position")),
      owner,
    );
  } catch (error) {
    return explain(error, owner);
  }
}

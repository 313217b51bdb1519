/** Checkpoints: a job's state, stream handles and files to publish, saved whole or not at all. */

import type { Connection } from "./connection.js";
import { invalid } from "./errors.js";
import type { Ref } from "./protocol.js";
import { Queue } from "./queue.js";
import type {
  CheckpointId,
  CheckpointSummary,
  Finding,
  RollbackPlan,
  Saved,
  Status,
} from "./reports.js";
import {
  startStream,
  streamOptions,
  type Handle,
  type Stream,
  type StreamOptions,
} from "./stream.js";
import { bytesOf, copyOf, fromHex, handleOf, settings, text, type Data } from "./values.js";

const BLOCK = 1 << 20;

interface StoredBlob {
  object: string;
  size: number;
  crc32: number;
}

interface Loaded {
  id: CheckpointId;
  state: { inline: string } | { blob: StoredBlob };
  blobs: Record<string, StoredBlob>;
  streams: string[];
  files: string[];
}

/** A loaded checkpoint. Damage to its state or a blob is an error no later than the last byte. */
export class Checkpoint {
  readonly id: CheckpointId;
  /** The size of each blob, by its name. */
  readonly blobs: ReadonlyMap<string, number>;
  /** The streams that go on after it. */
  readonly streams: Handle[];
  /** The files that it publishes. */
  readonly files: Handle[];
  readonly #connection: Connection;
  readonly #loaded: Loaded;

  /** @internal */
  constructor(connection: Connection, loaded: Loaded) {
    this.#connection = connection;
    this.#loaded = loaded;
    this.id = loaded.id;
    this.blobs = new Map(Object.entries(loaded.blobs).map(([name, blob]) => [name, blob.size]));
    this.streams = loaded.streams.map(fromHex);
    this.files = loaded.files.map(fromHex);
  }

  /** The whole state. */
  async readState(): Promise<Uint8Array> {
    const { state } = this.#loaded;
    if ("inline" in state) return fromHex(state.inline);
    const whole = new Uint8Array(state.blob.size);
    let at = 0;
    for await (const block of this.#read(state.blob)) {
      whole.set(block, at);
      at += block.length;
    }
    return whole;
  }

  /** One of its blobs, block by block. */
  async *readBlob(name: string): AsyncGenerator<Uint8Array> {
    const blob = this.blobs.has(name) ? this.#loaded.blobs[name] : undefined;
    if (!blob) throw invalid(`checkpoint ${this.id} has no blob ${JSON.stringify(name)}`);
    yield* this.#read(blob);
  }

  async *#read({ object, size, crc32 }: StoredBlob): AsyncGenerator<Uint8Array> {
    const connection = this.#connection;
    const reader = await connection.call<Ref>(
      "checkpoints.BlobReader",
      "open",
      await connection.client,
      object,
      BigInt(size),
      crc32,
    );
    try {
      for (
        let block;
        (block = await connection.call<Uint8Array>(reader, "read", 4 * BLOCK)).length;
      )
        yield block;
    } finally {
      connection.drop(reader);
    }
  }
}

type JobCall = <T = void>(method: string, ...args: unknown[]) => Promise<T>;

/** A checkpoint being put together. It does not exist until `save()`, and any failure drops it. */
export class Draft {
  readonly #call: JobCall;
  readonly #queue = new Queue();
  /** The component does not learn of a source that fails in the middle of a blob. */
  #failure?: { error: unknown };

  /** @internal */
  constructor(call: JobCall) {
    this.#call = call;
  }

  /** Adds bytes to the state. They must not change until the promise settles. */
  write(data: Data): Promise<void> {
    return this.#run(() => this.#send("writeState", data));
  }

  /** Writes a new blob, which later checkpoints can share by its name. */
  addBlob(name: string, source: Data | AsyncIterable<Data>): Promise<void> {
    return this.#run(async () => {
      await this.#call("beginBlob", text(name));
      const parts =
        typeof source === "object" && Symbol.asyncIterator in source ? source : [source];
      for await (const part of parts) await this.#send("writeBlob", part);
    });
  }

  /** Includes a retained checkpoint's blob without writing it again; false if none has it. */
  shareBlob(name: string): Promise<boolean> {
    return this.#run(() => this.#call("shareBlob", text(name)));
  }

  /** Includes a stream that goes on after this checkpoint. */
  addStream(handle: Handle): Promise<void> {
    return this.#run(() => this.#call("addStream", handleOf(handle)));
  }

  /** Includes a file to publish once this checkpoint is acknowledged. */
  addFile(handle: Handle): Promise<void> {
    return this.#run(() => this.#call("addFile", handleOf(handle)));
  }

  /** Acknowledges the checkpoint, publishes its files and cleans up. */
  save(): Promise<Saved> {
    return this.#run(async () => JSON.parse(await this.#call<string>("save")) as Saved);
  }

  async #send(method: string, data: Data): Promise<void> {
    const bytes = bytesOf(data);
    for (let at = 0; at < bytes.length; at += BLOCK)
      await this.#call(method, copyOf(bytes.subarray(at, at + BLOCK)));
  }

  #run<T>(step: () => Promise<T>): Promise<T> {
    return this.#queue.run(async () => {
      try {
        if (this.#failure) throw this.#failure.error;
        return await step();
      } catch (error) {
        if (!this.#failure) await this.#call("giveUp").catch(() => undefined);
        this.#failure = { error };
        throw error;
      }
    });
  }
}

/** The one writer of a checkpoint store. Once another takes over, every call is a `FencedError`. */
export class Job {
  readonly #connection: Connection;
  readonly #resource: Ref;
  readonly #saves = new Queue();
  /** The latest attempt of each stream, which alone may release it. */
  readonly #attempts = new Map<bigint, WeakRef<object>>();
  #draft?: Draft;

  /** @internal */
  constructor(
    connection: Connection,
    resource: Ref,
    /** The checkpoint that the job goes on from; null in a new store. */
    readonly latest: Checkpoint | null,
  ) {
    this.#connection = connection;
    this.#resource = resource;
    connection.own(this, resource);
  }

  /**
   * Starts a stream that is staged in the store, and published by the checkpoint that lists it as a
   * file. Cleanup spares it until then, or until it is discarded or disposed of.
   */
  async open(name: string, options: StreamOptions = {}): Promise<Stream> {
    return this.#admit(text(name), options);
  }

  /** Goes on with one of a checkpoint's streams, on the same terms. */
  async recover(handle: Handle, options: StreamOptions = {}): Promise<Stream> {
    return this.#admit(handleOf(handle), options);
  }

  /** Starts a checkpoint, and drops one that was begun and not saved. */
  async begin(): Promise<Draft> {
    const draft: Draft = new Draft(async (method, ...args) => {
      if (this.#draft !== draft) throw invalid("a later checkpoint has been begun");
      return this.#call(method, ...args);
    });
    this.#draft = draft;
    await this.#call("begin");
    return draft;
  }

  /** Saves a checkpoint that has no blobs, in one call. */
  async save(state: Data, handles: { streams?: Handle[]; files?: Handle[] } = {}): Promise<Saved> {
    settings(handles, { streams: "own", files: "own" });
    const copy = copyOf(state);
    const streams = handles.streams?.map(handleOf);
    const files = handles.files?.map(handleOf);
    return this.#saves.run(async () => {
      const draft = await this.begin();
      await draft.write(copy);
      for (const handle of streams ?? []) await draft.addStream(handle);
      for (const handle of files ?? []) await draft.addFile(handle);
      for (const [lineage, owner] of this.#attempts)
        if (!owner.deref()) this.#attempts.delete(lineage);
      return draft.save();
    });
  }

  /** Stops retaining one checkpoint. Gives what could not be deleted. */
  delete(id: CheckpointId): Promise<Finding[]> {
    return this.#saves.run(() => this.#connection.json(this.#resource, "delete", text(id)));
  }

  /**
   * Publishes what is pending and ends the job. With `delete`, all its checkpoints go.
   *
   * Seal and save the last files first: this publishes no unfinished stream.
   */
  finish(options: { delete?: boolean } = {}): Promise<Finding[]> {
    return this.#saves.run(() => {
      settings(options, { delete: "flag" });
      return this.#connection.json(this.#resource, "finish", !options.delete);
    });
  }

  #call<T = void>(method: string, ...args: unknown[]): Promise<T> {
    return this.#connection.call<T>(this.#resource, method, ...args);
  }

  async #admit(from: string | Handle, options: StreamOptions): Promise<Stream> {
    const build = streamOptions(options);
    const ticket = await this.#call<{ lineage: bigint }>(
      "admit",
      typeof from === "string" ? undefined : from,
    );
    const owner = {
      confirmFailure: (code: string) => this.#call("confirmFailure", code),
      release: async () => {
        if (this.#attempts.get(ticket.lineage)?.deref() === owner)
          await this.#call("release", ticket.lineage);
      },
    };
    this.#attempts.set(ticket.lineage, new WeakRef(owner));
    build.set.ticket = [ticket];
    return startStream(this.#connection, from, build, owner).catch(async (error) => {
      await owner.release();
      throw error;
    });
  }
}

export interface JobOptions {
  /** How many checkpoints to keep. The store remembers it; a new one keeps 3. */
  retain?: number;
  /** After an `IndeterminateError`: the pending file counts as published and consumed. */
  assumePublished?: boolean;
}

/** A checkpoint store or a savepoint. Reading it takes no ownership, and writes nothing. */
export class CheckpointStore {
  readonly #connection: Connection;
  readonly #directory: string;

  /** @internal */
  constructor(connection: Connection, directory: string) {
    this.#connection = connection;
    this.#directory = directory;
  }

  /** Fences the store's writer, and publishes what it left pending. */
  async takeOver(options: JobOptions = {}): Promise<Job> {
    const set = settings(options, { retain: "u32", assumePublished: "flag" });
    const [job, latest] = await this.#connection.call<[Ref, string]>(
      "checkpoints.Job",
      "takeOver",
      await this.#connection.client,
      this.#directory,
      { build: "checkpoints.JobOptions", set },
    );
    return new Job(this.#connection, job, this.#checkpoint(JSON.parse(latest) as Loaded | null));
  }

  /** A retained checkpoint, or the latest; null only if the store has none. */
  async load(id?: CheckpointId): Promise<Checkpoint | null> {
    return this.#checkpoint(await this.#ask("load", id));
  }

  /** The retained checkpoints, oldest first. */
  async list(): Promise<CheckpointSummary[]> {
    const query = { build: "writer.Query", args: [this.#directory], set: {} };
    const { stores } = await this.#connection.json<Status>(
      await this.#connection.client,
      "status",
      query,
    );
    return stores.find((store) => store.directory === this.#directory)?.checkpoints ?? [];
  }

  /** Takes the store over and deletes one checkpoint. Gives what could not be deleted. */
  async delete(id: CheckpointId): Promise<Finding[]> {
    return this.#ask("delete", text(id, "a checkpoint's id"));
  }

  /** Takes the store over, publishes what is pending, and deletes all checkpoints. */
  deleteAll(): Promise<Finding[]> {
    return this.#ask("delete", undefined);
  }

  /** What a rollback to `to`, or to the newest sound checkpoint before the latest, would repeat. */
  planRollback(to?: CheckpointId): Promise<RollbackPlan> {
    return this.#ask("planRollback", to);
  }

  /** Takes the store over and carries out a plan. */
  async rollBack(plan: RollbackPlan): Promise<Finding[]> {
    return this.#ask(
      "rollBack",
      text(plan.from, "a plan's `from`"),
      text(plan.to, "a plan's `to`"),
    );
  }

  /** Copies a checkpoint, or the latest, into a new savepoint, and says which it was. */
  savepoint(to: CheckpointStore, id?: CheckpointId): Promise<CheckpointId> {
    return this.#copy("savepoint", id, to);
  }

  /** Takes this store over, and saves a copy of a snapshot in it. `claim` then deletes the snapshot. */
  async restore(
    snapshot: CheckpointStore,
    options: { id?: CheckpointId; claim?: boolean } = {},
  ): Promise<Saved> {
    settings(options, { id: "text", claim: "flag" });
    return JSON.parse(
      await snapshot.#copy("restore", options.id, this, options.claim ? "claim" : "no-claim"),
    ) as Saved;
  }

  async #copy(
    method: string,
    id: CheckpointId | undefined,
    to: CheckpointStore,
    ...rest: string[]
  ): Promise<string> {
    const connection = this.#connection;
    const from = await connection.client;
    const other = await connection.clientFor(to.#connection.store);
    return connection.callAcross(
      to.#connection.store,
      "checkpoints",
      method,
      from,
      this.#directory,
      id,
      other,
      to.#directory,
      ...rest,
    );
  }

  async #ask<T>(method: string, ...ids: (CheckpointId | undefined)[]): Promise<T> {
    ids.forEach((id) => id === undefined || text(id, "a checkpoint's id"));
    return this.#connection.json(
      "checkpoints",
      method,
      await this.#connection.client,
      this.#directory,
      ...ids,
    );
  }

  #checkpoint(loaded: Loaded | null): Checkpoint | null {
    return loaded && new Checkpoint(this.#connection, loaded);
  }
}

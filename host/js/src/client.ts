/** The entry point: all that onceward does, on one store. */

import { CheckpointStore } from "./checkpoints.js";
import { Connection, type Platform } from "./connection.js";
import { toError, unsaved, type Failure } from "./errors.js";
import type { Diagnosis, GcReport, HandleSummary, Status, Verification } from "./reports.js";
import { Sink, type SinkOptions } from "./sink.js";
import type { Store } from "./store.js";
import {
  startStream,
  streamOptions,
  type Handle,
  type Stream,
  type StreamOptions,
} from "./stream.js";
import { count, handleOf, settings, text } from "./values.js";

export interface StatusOptions {
  /** The staging directory that the streams were given. */
  staging?: string;
}

export interface SnapshotOptions extends StatusOptions {
  /** Where the directories that Flink's snapshots name are now: at a path or URL, or a name in the store. */
  maps?: Record<string, string>;
  /** The path or URL of the store's root, if the store does not say. */
  root?: string;
}

/** Opens the filesystem, as `/`, or a bucket. */
export type Outside = (top: string) => Store | undefined;

function topOf(location: string): string {
  return /^s3:\/\/[^/]+/.exec(location)?.[0] ?? "/";
}

export interface VerifyOptions extends SnapshotOptions {
  /** Also list each stream with its byte ranges, and each blob with its checkpoints. */
  details?: boolean;
  /** Also check this handle, wherever below the location its stream is staged. */
  handle?: Handle;
  /** Where the sinks there keep their state, if that is apart: an absolute path, a URL, or a name in the store. */
  state?: string;
}

export interface GcOptions extends SnapshotOptions {
  /** Report the plan and delete nothing. */
  dryRun?: boolean;
  /** Also delete unfinished streams that have not been written for so many milliseconds. */
  olderThan?: number;
  /** Look only at the unfinished stream with this lineage, as `status` gives it. */
  lineage?: string;
  /**
   * Where all snapshots of the Flink jobs that write here are. With `olderThan`, the plugin's staged files
   * that none of them has are deleted.
   */
  snapshots?: string[];
}

/**
 * Works below one store's root, which names and the targets in handles are relative to.
 *
 * It runs the component in a worker of its own, one call after another. An idle one does not keep the
 * process running.
 */
export class Client {
  readonly #connection: Connection;
  readonly #outside?: Outside;
  /** The other stores that Flink's snapshots have led to. */
  readonly #reached = new Map<string, Store>();

  /** @internal */
  constructor(store: Store, platform: Platform, outside?: Outside) {
    this.#connection = new Connection(store, platform);
    this.#outside = outside;
  }

  get store(): Store {
    return this.#connection.store;
  }

  /** Starts a new stream. Only its `commit()` publishes it. */
  async open(name: string, options: StreamOptions = {}): Promise<Stream> {
    return startStream(this.#connection, text(name), streamOptions(options));
  }

  /** Checks the bytes that a handle covers, and goes on after them. It can be repeated. */
  async recover(handle: Handle, options: StreamOptions = {}): Promise<Stream> {
    return startStream(this.#connection, handleOf(handle), streamOptions(options));
  }

  /** Publishes the bytes that a handle covers. False if they had been. It can be repeated. */
  async commit(handle: Handle): Promise<boolean> {
    return (await this.#call("commit", handleOf(handle))) === "published";
  }

  /** As `commit` for each, with shared syncs. It tries all, and throws the first failure. */
  async commitAll(handles: Iterable<Handle>): Promise<boolean[]> {
    type Result = { tag: "ok"; val: string } | { tag: "err"; val: Failure };
    const connection = this.#connection;
    const all = Array.from(handles, handleOf);
    const results = await connection.call<Result[]>(await connection.client, "commitAll", all);
    return results.map(({ tag, val }) => {
      if (tag === "err") throw toError({ ...val, object: connection.locate(val.object) });
      return val === "published";
    });
  }

  /** Deletes all that a handle's stream has staged. A published file stays. */
  async discard(handle: Handle): Promise<void> {
    await this.#call("discard", handleOf(handle));
  }

  /** What a handle says of itself. */
  async describe(handle: Handle): Promise<HandleSummary> {
    return this.#connection.json("writer", "describe", handleOf(handle));
  }

  /** The checkpoint store in a directory, which need not exist yet. */
  checkpoints(directory: string): CheckpointStore {
    return new CheckpointStore(this.#connection, text(directory));
  }

  /** Takes a directory's sink over. Go on from its `position`. */
  async sink(directory: string, options: SinkOptions = {}): Promise<Sink> {
    return Sink.open(this.#connection, text(directory), options);
  }

  /** The directory `key=value`, escaped so that any text gives one plain name. */
  async partitionName(key: string, value: string): Promise<string> {
    return this.#connection.call(
      "sinks",
      "partitionName",
      text(key, "a key"),
      text(value, "a value"),
    );
  }

  /** What is durable, pending and published at a target, or below a directory. */
  async status(name = "", options: StatusOptions = {}): Promise<Status> {
    return this.#report("status", name, settings(options, { staging: "text" }));
  }

  /** Checks all that is stored there, Flink's and SeaTunnel's checkpoints too, and writes nothing. */
  async verify(name = "", options: VerifyOptions = {}): Promise<Verification> {
    const set = settings(options, {
      staging: "text",
      details: "flag",
      handle: "own",
      state: "text",
      maps: "own",
      root: "own",
    });
    if (options.handle) set.checkHandle = [handleOf(options.handle)];
    if (options.state && /^(\/|s3:)/.test(options.state)) this.#reach(topOf(options.state));
    return this.#follow("verify", name, set, options);
  }

  /** Deletes what is provably ours and dead. */
  async gc(name = "", options: GcOptions = {}): Promise<GcReport> {
    const set = settings(options, {
      staging: "text",
      dryRun: "flag",
      olderThan: "own",
      lineage: "own",
      maps: "own",
      root: "own",
      snapshots: "own",
    });
    if (options.lineage !== undefined) set.lineageNamed = [text(options.lineage, "a lineage")];
    if (options.olderThan !== undefined) {
      set.olderThan = [BigInt(count(options.olderThan, "olderThan")), BigInt(Date.now())];
    }
    const snapshots = (options.snapshots ?? []).map((location) => text(location, "a location"));
    set.snapshots = [snapshots];
    // A run that deletes is not repeated, so it starts with all that it needs.
    for (const location of snapshots) this.#reach(topOf(location));
    return this.#follow("gc", name, set, options, options.dryRun === true);
  }

  /** Tries what the guarantees need of the store. */
  async doctor(directory = ""): Promise<Diagnosis> {
    const diagnosis = await this.#report<Diagnosis>("doctor", directory, {});
    const kind = this.store.append?.sharedFilesystem?.(directory);
    if (kind)
      diagnosis.checks.push(await this.#connection.json("writer", "sharedFilesystemCheck", kind));
    return diagnosis;
  }

  /** Tries every rule that a store must keep, and throws an error that names those which are broken. */
  async conformance(directory = ""): Promise<void> {
    const { checks } = await this.#report<Diagnosis>("conformance", directory, {});
    const broken = checks.filter((check) => check.grade === "failed");
    const lines = broken.map(
      ({ name, detail, remedy }) => `\`${name}\` is broken: ${detail}. The rule: ${remedy}`,
    );
    if (lines.length) throw new Error(lines.join("\n"));
  }

  /** Stops the worker at once, as a crash would. Calls under way fail, and unsaved records are dropped. */
  close(): Promise<void> {
    this.#connection.unsaved.take();
    return this.#connection.close();
  }

  /** As `close()`, but it fails with `unsaved` if that drops a sink's records. */
  async [Symbol.asyncDispose](): Promise<void> {
    const location = this.#connection.unsaved.take();
    await this.close();
    if (location !== undefined) throw unsaved(location);
  }

  async #call(method: string, argument: unknown): Promise<string> {
    return this.#connection.call(await this.#connection.client, method, argument);
  }

  /** Says whether that store is a new one. */
  #reach(top: string): boolean {
    const store = this.#reached.has(top) ? undefined : this.#outside?.(top);
    if (store) this.#reached.set(top, store);
    return !!store;
  }

  /** Asks again for as long as the report names stores that it can be given. */
  async #follow<T extends { unreached: string[] }>(
    method: string,
    name: string,
    set: Record<string, unknown[]>,
    { maps = {}, root = this.store.location ?? "" }: SnapshotOptions,
    mayRepeat = true,
  ): Promise<T> {
    set.root = [text(root, "a root")];
    set.maps = [Object.entries(maps).map(([from, to]) => [text(from), text(to)])];
    if (root.startsWith("/")) this.#reach("/");
    for (;;) {
      const clients = [...this.#reached].map(async ([top, store]) => [
        top,
        await this.#connection.clientFor(store),
      ]);
      set.reach = [await Promise.all(clients)];
      const report = await this.#report<T>(method, name, set);
      const added = report.unreached.filter((top) => this.#reach(top));
      if (!mayRepeat || !added.length) return report;
    }
  }

  async #report<T>(method: string, name: string, set: Record<string, unknown[]>): Promise<T> {
    return JSON.parse(
      await this.#call(method, { build: "writer.Query", args: [text(name)], set }),
    ) as T;
  }
}

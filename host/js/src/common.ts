/** What the package exports in Node and in a browser alike. */

export type { Checkpoint, CheckpointStore, Draft, Job, JobOptions } from "./checkpoints.js";
export type { GcOptions, SnapshotOptions, StatusOptions, VerifyOptions } from "./client.js";
export {
  ConflictError,
  DamagedError,
  FencedError,
  IndeterminateError,
  InvalidError,
  OncewardError,
  RefusedError,
  UnavailableError,
  type Kind,
} from "./errors.js";
export type * from "./reports.js";
export type { Sink, SinkOptions } from "./sink.js";
export * from "./store.js";
export { MemoryStore } from "./stores/memory.js";
export type { Handle, Stream, StreamOptions } from "./stream.js";
export type { Data } from "./values.js";

/** Reports, with the fields of the command line's JSON. Later releases add fields and remove none. */

import type { Kind } from "./errors.js";

/** `<epoch>-<sequence>`. */
export type CheckpointId = string;

/** Something that is wrong with one object. */
export interface Finding {
  kind: Kind;
  code: string;
  object: string;
  expected: number | null;
  found: number | null;
  message: string;
  remedy: string;
  /** For a snapshot of Flink's or SeaTunnel's. */
  impact?: Impact;
}

/** What a restore from a snapshot would do. */
export type Outlook =
  | "restores"
  | "unproven"
  | "leaked"
  | "loses"
  | "superseded"
  | "unsupported"
  | "unfinished"
  | "fails";

export interface Impact {
  outlook: Outlook;
  snapshots: string[];
  operator: string | null;
  offset: number | null;
  engine_says: string | null;
}

export interface SnapshotHealth {
  object: string;
  id: number | null;
  outlook: Outlook;
  state_files: number;
  sink_files: number;
  findings: number;
  notes: string[];
}

/** The snapshots of one job of Flink's, or of one pipeline of SeaTunnel's, newest first. */
export interface JobHealth {
  engine: "flink" | "seatunnel";
  directory: string;
  pipeline: number | null;
  snapshots: SnapshotHealth[];
  newest_sound: string | null;
  blind_spots: string;
}

export interface HandleSummary {
  target: string;
  length: number;
  crc32: number;
  sealed: boolean;
  lineage: string;
  staging: string;
  layout: "segments" | "pieces" | "direct";
}

export interface ByteRange {
  start: number;
  end: number;
  state: "verified" | "missing" | "damaged" | "ignored";
  object: string | null;
}

export interface StreamHealth {
  handle: HandleSummary;
  checkpoint: CheckpointId | null;
  sound: boolean;
  ranges: ByteRange[];
}

export interface BlobHealth {
  name: string | null;
  object: string;
  bytes: number;
  sound: boolean;
  checkpoints: CheckpointId[];
}

export interface StoreHealth {
  directory: string;
  savepoint: boolean;
  /** If it is a sink's state: that sink's name, which may be empty. */
  sink: string | null;
  /** Whether that sink's output is in another place, and its directory if that was seen. */
  apart: boolean;
  output: string | null;
  checkpoints: { id: CheckpointId; sound: boolean }[];
  newest_sound: CheckpointId | null;
  resumable: boolean;
  blocked: boolean;
  blobs: BlobHealth[];
}

/** A sink's output, whose state was not seen. Unless that is known to be `apart`, it may be lost. */
export interface Stateless {
  directory: string;
  sink: string | null;
  apart: boolean;
}

/** All is well if there is no finding. `streams`, and each store's `blobs`, come with `details`. */
export interface Verification {
  findings: Finding[];
  streams_checked: number;
  streams_unchecked: number;
  sound_bytes: number;
  stores: StoreHealth[];
  stateless: Stateless[];
  streams: StreamHealth[];
  jobs: JobHealth[];
  unreached: string[];
}

export interface GcEntry {
  object: string;
  bytes: number;
  verdict: "live" | "dead" | "foreign" | "unreferenced";
  reason: string;
  deleted: boolean;
  modified_ms?: number;
}

export interface GcReport {
  dry_run: boolean;
  objects: GcEntry[];
  dead_bytes: number;
  freed_bytes: number;
  billed_bytes: number;
  failures: Finding[];
  unreferenced_files: number;
  unreferenced_bytes: number;
  unreached: string[];
}

export interface FileSummary {
  target: string;
  bytes: number;
}

export interface CheckpointSummary {
  id: CheckpointId;
  saved_ms: number | null;
  state_bytes: number;
  blobs: number;
  blob_bytes: number;
  streams: number;
  files: number;
}

export interface StoreSummary {
  directory: string;
  home: string;
  savepoint: boolean;
  retain: number;
  latest: CheckpointId | null;
  checkpoints: CheckpointSummary[];
  open: FileSummary[];
  pending: FileSummary[];
  findings: Finding[];
}

export interface StreamStatus {
  lineage: string;
  target: string | null;
  durable_bytes: number | null;
  sealed: boolean;
  flink: boolean;
  staging: string;
  staged_bytes: number;
  modified_ms: number | null;
}

export interface SinkStatus {
  state: string;
  name: string;
  apart: boolean;
  checkpoint: CheckpointId;
  saved_ms: number | null;
  /** In hex. */
  position: string;
  watermark: number;
  open: FileSummary[];
  pending: FileSummary[];
  published_files: number;
  published_bytes: number;
  prepared: number[];
}

export interface Status {
  published_bytes: number | null;
  durable_bytes: number | null;
  streams: StreamStatus[];
  stores: StoreSummary[];
  sinks: SinkStatus[];
  findings: Finding[];
}

export interface Diagnosis {
  checks: { name: string; grade: "ok" | "warning" | "failed"; detail: string; remedy: string }[];
}

export interface Saved {
  id: CheckpointId;
  cleanup_failures: Finding[];
}

export interface RollbackPlan {
  to: CheckpointId;
  from: CheckpointId;
  dropped: CheckpointId[];
  repeated: FileSummary[];
  complete: boolean;
  unrecoverable: string[];
}

export interface Progress {
  published: FileSummary[];
  watermark: number;
  open: number;
  evicted: number;
  cleanup_failures: Finding[];
}

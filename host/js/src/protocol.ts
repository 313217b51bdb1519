/** The messages between a client and the worker that runs its component. */

import type { Failure } from "./errors.js";
import type { PartLimits } from "./store.js";

/** One of the component's resources, which lives in the worker. */
export interface Ref {
  ref: number;
}

/** A resource to make for one call, such as `writer.Query`, and the calls that set it up. */
export interface Build {
  build: string;
  args?: unknown[];
  set: Record<string, unknown[]>;
}

/** Where a store runs: in the worker if it is one of ours that is synchronous, else beside its client. */
export type Placement =
  | { place: "local"; root: string; mode: number }
  | { place: "files" }
  | { place: "client"; appends: boolean; limits?: PartLimits; atOnce?: number };

export type ToWorker =
  | { type: "store"; store: number; placement: Placement; mailbox?: SharedArrayBuffer }
  | { type: "files"; store: number; files: [string, File][] }
  /** `on` is a resource, or the path of a function. `lent` goes back with the answer, to be filled again. */
  | {
      type: "call";
      id: number;
      on: Ref | string;
      method: string;
      args: unknown[];
      lent?: ArrayBuffer;
    }
  | { type: "drop"; ref: number };

export type FromWorker =
  | { type: "answer"; id: number; value?: unknown; failure?: Failure; lent?: ArrayBuffer }
  /** With a `transfer` number, the answer is kept until the method "wait" asks for it. */
  | { type: "store"; store: number; method: string; args: unknown[]; transfer?: number }
  | { type: "read"; store: number; bytes: number };

/** Either end of the channel. */
export interface Port<Out, In> {
  post(message: Out, transfer?: ArrayBuffer[]): void;
  listen(receive: (message: In) => void): void;
}

export interface WorkerPort extends Port<ToWorker, FromWorker> {
  onFailure(fail: (cause: string) => void): void;
  /** Whether the worker keeps the process running. */
  hold(isHeld: boolean): void;
  terminate(): Promise<unknown>;
}

/** One class for each kind of error, which says what to do about it. */

export type Kind =
  "invalid" | "unavailable" | "refused" | "damaged" | "conflict" | "fenced" | "indeterminate";

/** @internal An error as the component gives it. */
export interface Failure {
  kind: Kind;
  code: string;
  object: string;
  values?: [bigint, bigint];
  cause: string;
  message: string;
  remedy: string;
  /** See the WIT's `error-origin`. */
  origin?: { inOtherStore: boolean; storeMessage?: string };
}

/** Any failure of onceward. `cause` is what a store or a source threw, or else the cause in words. */
export class OncewardError extends Error {
  declare readonly kind: Kind;
  /** A stable name for what happened, as in docs/errors.md. */
  declare readonly code: string;
  /** The path or URL concerned; may be empty. */
  declare readonly object: string;
  /** The length, checksum, version or limit that was expected, and the one found. */
  declare readonly expected?: number;
  declare readonly found?: number;
  /** The next step. */
  declare readonly remedy: string;
}

/** Fix the call or the input. */
export class InvalidError extends OncewardError {}
/** Try again as is. */
export class UnavailableError extends OncewardError {}
/** Fix the storage, then try again; nothing is lost. */
export class RefusedError extends OncewardError {}
/** Trying again cannot help: restore the bytes or roll back. */
export class DamagedError extends OncewardError {}
/** The target holds other bytes. */
export class ConflictError extends OncewardError {}
/** A newer writer took over: stop. */
export class FencedError extends OncewardError {}
/** Choose how to settle it. */
export class IndeterminateError extends OncewardError {}

const CLASSES = {
  invalid: InvalidError,
  unavailable: UnavailableError,
  refused: RefusedError,
  damaged: DamagedError,
  conflict: ConflictError,
  fenced: FencedError,
  indeterminate: IndeterminateError,
};

/** @internal */
export function toError(failure: Failure, thrown?: unknown): OncewardError {
  const { kind, code, object, remedy } = failure;
  const lead = object ? `${JSON.stringify(object)}: ` : "";
  const cause = thrown ?? failure.cause;
  const error = new CLASSES[kind](
    `${lead}${failure.message}. Next: ${remedy}`,
    cause ? { cause } : {},
  );
  const [expected, found] = failure.values?.map(Number) ?? [];
  const name = `${kind.charAt(0).toUpperCase()}${kind.slice(1)}Error`;
  return Object.assign(error, { name, kind, code, object, expected, found, remedy });
}

/** @internal */
export function invalid(cause: string, object = ""): OncewardError {
  const remedy = "correct it and try again";
  return toError({ kind: "invalid", code: "bad-argument", object, cause, message: cause, remedy });
}

/** @internal */
export function notAFile(object: string): OncewardError {
  return toError({
    kind: "conflict",
    code: "target-not-file",
    object,
    cause: "",
    message: "the target is a directory, a link or a device",
    remedy: "choose another name, or move it away",
  });
}

/** @internal */
export function unsaved(object: string): OncewardError {
  return toError({
    kind: "invalid",
    code: "unsaved",
    object,
    cause: "",
    message: "what was written since the last checkpoint is dropped",
    remedy: "save a checkpoint before the end, and write it again from the last one",
  });
}

/** @internal */
export function trapped(cause: string): Failure {
  const remedy = "make a new client, then recover from the last handle";
  return {
    kind: "refused",
    code: "trapped",
    object: "",
    cause,
    message: `the component stopped: ${cause}`,
    remedy,
  };
}

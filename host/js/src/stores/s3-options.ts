/** The settings of an S3 store. They are apart from it, since they need no AWS SDK. */

import { invalid } from "../errors.js";
import type { PartLimits } from "../store.js";
import { settings } from "../values.js";

export interface S3Options {
  /** The part size: from 5 to 64 MiB, and 8 by default. */
  partSize?: number;
  /** Requests under way at once. By default, 5 parts of one stream, or 48 small requests. */
  concurrency?: number;
  /** Server-side encryption, for staged objects too. */
  sse?: string;
  sseKmsKeyId?: string;
  /** For published objects only. */
  storageClass?: string;
  contentType?: string;
}

/** @internal */
export const MIN_PART = 5 << 20;

/** @internal Checks all the options, too. */
export function limitsOf(options: S3Options): PartLimits {
  settings(options, {
    partSize: "u32",
    concurrency: "u32",
    sse: "text",
    sseKmsKeyId: "text",
    storageClass: "text",
    contentType: "text",
  });
  const { partSize = 8 << 20, concurrency = 5 } = options;
  if (partSize < MIN_PART || partSize > 64 << 20)
    throw invalid("the part size is from 5 MiB to 64 MiB");
  return { partSize, maxPartSize: 5 * 2 ** 30, maxParts: 10_000, concurrency };
}

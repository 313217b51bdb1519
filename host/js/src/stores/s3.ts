/** Amazon S3, and servers that speak its protocol, through the AWS SDK. */

import * as s3 from "@aws-sdk/client-s3";
import {
  StoreError,
  type Fault,
  type Metadata,
  type Multipart,
  type Store,
  type Upload,
} from "../store.js";
import { limitsOf, MIN_PART, type S3Options } from "./s3-options.js";

export type { S3Options };

const TOKEN = "onceward-token";
/** The SDK keeps 50 connections, unless it is told otherwise. */
const AT_ONCE = 48;
/** In milliseconds. The waits double, and come to about a minute. */
const FIRST_WAIT = 30;
const LAST_WAIT = 31_000;
/** Other servers have no full stop. */
const MINIOS_REFUSAL = "Access Denied.";
/** How often a write is sent again after that. */
const DOUBTS = 3;
const BY_NAME: Record<string, Fault> = {
  NoSuchBucket: "invalid",
  InvalidPart: "changed",
  RequestTimeout: "transient",
  CredentialsProviderError: "denied",
  InvalidObjectState: "failed",
  InvalidToken: "denied",
  ExpiredToken: "denied",
};
const BY_STATUS: Record<number, Fault> = {
  401: "denied",
  403: "denied",
  404: "not-found",
  408: "transient",
  409: "transient",
  412: "changed",
  429: "transient",
  501: "unsupported",
  507: "no-space",
};

const statusOf = (error: unknown) =>
  (error as Partial<s3.S3ServiceException>).$metadata?.httpStatusCode ?? 0;

/** The SDK has made its own retries, so a write that it gives up on may have been carried out. */
function failure(cause: unknown, isWrite: boolean, expected?: string): StoreError {
  if (cause instanceof StoreError) return cause;
  const { name = "", message = "", $metadata } = cause as Partial<s3.S3ServiceException>;
  const status = statusOf(cause);
  let fault =
    BY_NAME[name] ?? BY_STATUS[status] ?? (status >= 300 && status < 500 ? "invalid" : "transient");
  if (status === 412 && expected === "") fault = "exists";
  const isAnswer = ["exists", "changed", "not-found"].includes(fault);
  if (isWrite && (fault === "transient" || (!isAnswer && ($metadata?.attempts ?? 1) > 1)))
    fault = "outcome-unknown";
  // A provider's own words may quote what a credential process printed.
  const words =
    name === "CredentialsProviderError"
      ? "no credentials could be loaded"
      : `${status ? `HTTP ${status} ` : ""}${name} ${message}`;
  return new StoreError(fault, words, { cause });
}

function present<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new StoreError("outcome-unknown", `the reply has no ${what}`);
  return value;
}

/** Servers differ in where they quote a tag, so the component sees none quoted. */
const unquoted = (tag?: string) => present(tag, "ETag").replaceAll('"', "");
const decoded = (key = "", encoding?: string) =>
  encoding === "url" ? decodeURIComponent(key.replaceAll("+", " ")) : key;

/** The marker for the next page. One that does not move would list for ever. */
function nextPage(
  isTruncated: boolean | undefined,
  before?: string,
  next?: string,
): string | undefined {
  if (isTruncated && (!next || next === before))
    throw new StoreError("failed", "a listing is cut short and says not where it goes on");
  return isTruncated ? next : undefined;
}

/** Keeps objects below a prefix of a bucket. The client's credentials, retries and timeouts count. */
export class S3Store implements Store {
  readonly location: string;
  readonly multipart: Multipart;
  readonly #client: s3.S3Client;
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #options: S3Options;
  #isChecked = false;
  /** Whether the server takes a write's `If-Match` only without quotes, once one has shown it. */
  #wantsBareTags?: boolean;

  constructor(client: s3.S3Client, bucket: string, prefix = "", options: S3Options = {}) {
    const limits = limitsOf(options);
    this.#client = client;
    this.#bucket = bucket;
    this.#prefix = prefix && prefix.replace(/\/?$/, "/");
    this.#options = options;
    this.location = `s3://${bucket}/${this.#prefix}`;
    this.multipart = {
      limits,
      atOnce: options.concurrency ?? AT_ONCE,
      ...this.#uploads(),
    };
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    await this.#write(
      () =>
        this.#client.send(
          new s3.PutObjectCommand({
            ...this.#object(name),
            ...this.#attributes(),
            ...this.#guard(""),
            Body: bytes,
          }),
        ),
      "",
    );
  }

  read(name: string, offset: number, length: number): Promise<Uint8Array> {
    return this.#read(async () => {
      try {
        const range = `bytes=${offset}-${offset + Math.max(length, 1) - 1}`;
        const reply = await this.#client.send(
          new s3.GetObjectCommand({ ...this.#object(name), Range: range }),
        );
        const bytes = await present(reply.Body, "body").transformToByteArray();
        if (offset && bytes.length) present(reply.ContentRange, "Content-Range");
        return bytes.subarray(0, length);
      } catch (error) {
        if (statusOf(error) === 416) return new Uint8Array();
        throw error;
      }
    });
  }

  stat(name: string): Promise<Metadata> {
    return this.#read(async () => {
      const ask = (ChecksumMode?: "ENABLED") =>
        this.#client.send(new s3.HeadObjectCommand({ ...this.#object(name), ChecksumMode }));
      // The checksum of an encrypted object takes a permission of its own.
      const head = await ask("ENABLED")
        .catch((error: Error) => (statusOf(error) === 403 ? ask() : Promise.reject(error)))
        .catch((cause: Error) => {
          if (statusOf(cause) !== 400) throw cause;
          // The answer to a `HEAD` has no body to give the reason.
          const words = "HTTP 400, as for a session token that is expired or wrong";
          throw new StoreError("denied", words, { cause });
        });
      // A checksum of the parts' checksums ends in "-<parts>".
      const whole =
        head.ChecksumType !== "COMPOSITE" && head.ChecksumCRC32?.length === 8
          ? atob(head.ChecksumCRC32)
          : undefined;
      return {
        kind: "object",
        size: present(head.ContentLength, "length"),
        modified: head.LastModified?.getTime(),
        crc32:
          whole === undefined
            ? undefined
            : [...whole].reduce((crc, byte) => crc * 256 + byte.charCodeAt(0), 0),
        version: unquoted(head.ETag),
        token: head.Metadata?.[TOKEN],
      };
    });
  }

  list(directory: string, prefix: string, most = Infinity): Promise<[string, Metadata][]> {
    return this.#read(async () => {
      const lead = this.#prefix + (directory && `${directory}/`);
      const entries: [string, Metadata][] = [];
      let marker: string | undefined;
      do {
        const page = await this.#listPage({ Prefix: lead + prefix, ContinuationToken: marker });
        const own = (key?: string) => decoded(key, page.EncodingType).slice(lead.length);
        for (const { Key, Size = 0, ETag, LastModified } of page.Contents ?? []) {
          if (own(Key))
            entries.push([
              own(Key),
              {
                kind: "object",
                size: Size,
                modified: LastModified?.getTime(),
                version: unquoted(ETag ?? ""),
              },
            ]);
        }
        for (const { Prefix } of page.CommonPrefixes ?? [])
          entries.push([own(Prefix).slice(0, -1), { kind: "directory", size: 0 }]);
        marker = nextPage(page.IsTruncated, marker, page.NextContinuationToken);
      } while (marker && entries.length <= most);
      return entries;
    });
  }

  delete(name: string): Promise<void> {
    return this.#remove(() => this.#client.send(new s3.DeleteObjectCommand(this.#object(name))));
  }

  #uploads(): Omit<Multipart, "limits"> {
    const client = this.#client;
    const of = ({ name, id }: Upload) => ({ ...this.#object(name), UploadId: id });
    const checksum = async (crc32: number) =>
      (await client.config.requestChecksumCalculation()) === "WHEN_REQUIRED"
        ? {}
        : {
            ChecksumCRC32: btoa(
              String.fromCharCode(...[24, 16, 8, 0].map((shift) => (crc32 >>> shift) & 255)),
            ),
          };
    return {
      send: (name, Body, crc32, token, expected) =>
        this.#write(async () => {
          const input = {
            ...this.#object(name),
            ...this.#attributes(token),
            ...(await checksum(crc32)),
            Body,
          };
          await this.#putIf(name, input, expected);
        }, expected),
      begin: (name, token) =>
        this.#write(async () => {
          const reply = await client.send(
            new s3.CreateMultipartUploadCommand({
              ...this.#object(name),
              ...this.#attributes(token),
            }),
          );
          return present(reply.UploadId, "upload id");
        }),
      sendPart: (upload, PartNumber, Body, crc32) =>
        this.#write(async () =>
          unquoted(
            (
              await client.send(
                new s3.UploadPartCommand({
                  ...of(upload),
                  PartNumber,
                  Body,
                  ...(await checksum(crc32)),
                }),
              )
            ).ETag,
          ),
        ),
      copyPart: (upload, PartNumber, { name, version, offset, length }) =>
        this.#write(async () => {
          const input = {
            ...of(upload),
            PartNumber,
            CopySource: `${this.#bucket}/${this.#object(name).Key.split("/").map(encodeURIComponent).join("/")}`,
            // AWS takes a range only of a source above 5 MB, and a smaller one is always copied whole.
            CopySourceRange:
              offset || length >= MIN_PART ? `bytes=${offset}-${offset + length - 1}` : undefined,
          };
          return this.#copyIf(name, input, version);
        }),
      complete: (upload, tags, expected) =>
        this.#write(async () => {
          const Parts = tags.map((tag, at) => ({ PartNumber: at + 1, ETag: `"${tag}"` }));
          const input = { ...of(upload), ...this.#guard(expected), MultipartUpload: { Parts } };
          const reply = await client
            .send(new s3.CompleteMultipartUploadCommand(input))
            .catch((cause: Error) => {
              // S3 wants a new upload after this, which is the component's to begin.
              throw statusOf(cause) === 409 ? new StoreError("changed", "", { cause }) : cause;
            });
          unquoted(reply.ETag);
        }, expected),
      abort: (upload) =>
        this.#remove(() => client.send(new s3.AbortMultipartUploadCommand(of(upload)))),
      parts: (upload) =>
        this.#read(async () => {
          const parts: [number, string][] = [];
          let marker: string | undefined;
          do {
            const page = await client.send(
              new s3.ListPartsCommand({ ...of(upload), PartNumberMarker: marker }),
            );
            for (const part of page.Parts ?? [])
              parts.push([present(part.PartNumber, "part number"), unquoted(part.ETag)]);
            marker = nextPage(page.IsTruncated, marker, page.NextPartNumberMarker);
          } while (marker);
          return parts;
        }),
      uploads: (name) =>
        this.#read(async () => {
          const { Bucket, Key } = this.#object(name);
          const uploads = [];
          let marker: string | undefined;
          do {
            const page = await client.send(
              new s3.ListMultipartUploadsCommand({
                Bucket,
                Prefix: Key,
                EncodingType: "url",
                KeyMarker: marker && Key,
                UploadIdMarker: marker,
              }),
            );
            const listed = page.Uploads ?? [];
            const ours = listed.filter(
              (upload) => upload.Key === Key || decoded(upload.Key, page.EncodingType) === Key,
            );
            uploads.push(
              ...ours.map((upload) => ({
                id: present(upload.UploadId, "upload id"),
                began: upload.Initiated?.getTime(),
              })),
            );
            // The exact key sorts before all that only start with it.
            marker = nextPage(
              page.IsTruncated && ours.length === listed.length,
              marker,
              page.NextUploadIdMarker,
            );
          } while (marker);
          return uploads;
        }),
    };
  }

  #guard(
    expected?: string,
    isBare = this.#wantsBareTags,
  ): { IfMatch?: string; IfNoneMatch?: string } {
    if (expected === undefined) return {};
    return expected ? { IfMatch: isBare ? expected : `"${expected}"` } : { IfNoneMatch: "*" };
  }

  /**
   * Ceph may refuse a tag in quotes. The first such write is the component's probe, which goes on to
   * prove that the other spelling is honoured.
   */
  async #putIf(name: string, input: s3.PutObjectCommandInput, expected?: string): Promise<void> {
    const put = async (isBare?: boolean) => {
      const command = new s3.PutObjectCommand({ ...input, ...this.#guard(expected, isBare) });
      unquoted((await this.#client.send(command)).ETag);
    };
    if (!expected || this.#wantsBareTags !== undefined) return put();
    try {
      await put(false);
      this.#wantsBareTags ??= false;
    } catch (error) {
      if (statusOf(error) !== 412) throw error;
      await this.#requireVersion(name, expected);
      await put(true);
      this.#wantsBareTags ??= true;
    }
  }

  async #copyIf(
    name: string,
    input: s3.UploadPartCopyCommandInput,
    version?: string,
  ): Promise<string> {
    const copy = async (CopySourceIfMatch?: string) => {
      const command = new s3.UploadPartCopyCommand({ ...input, CopySourceIfMatch });
      return unquoted((await this.#client.send(command)).CopyPartResult?.ETag);
    };
    if (!version) return copy();
    try {
      return await copy(`"${version}"`);
    } catch (error) {
      if (![412, 501].includes(statusOf(error))) throw error;
    }

    // R2 has no such condition, and Ceph may refuse one that holds. So we look ourselves.
    await this.#requireVersion(name, version);
    const tag = await copy();
    await this.#requireVersion(name, version);
    return tag;
  }

  async #requireVersion(name: string, version: string): Promise<void> {
    if ((await this.stat(name)).version !== version) throw new StoreError("changed");
  }

  #object(name: string): { Bucket: string; Key: string } {
    const Key = this.#prefix + name;
    // A server or a proxy may resolve dots.
    if (
      new TextEncoder().encode(Key).length > 1024 ||
      Key.split("/").some((part) => part === "." || part === "..")
    ) {
      throw new StoreError("invalid", "a key has at most 1,024 bytes, and no `.` or `..` part");
    }
    return { Bucket: this.#bucket, Key };
  }

  #attributes(token?: string) {
    const { sse, sseKmsKeyId, storageClass, contentType } = this.#options;
    const published =
      token === undefined
        ? {}
        : {
            Metadata: { [TOKEN]: token },
            StorageClass: storageClass as s3.StorageClass | undefined,
            ContentType: contentType,
          };
    return {
      ServerSideEncryption: (sse ?? (sseKmsKeyId ? ("aws:kms" as const) : undefined)) as
        s3.ServerSideEncryption | undefined,
      SSEKMSKeyId: sseKmsKeyId,
      ...published,
    };
  }

  async #listPage(
    input: Partial<s3.ListObjectsV2CommandInput>,
  ): Promise<s3.ListObjectsV2CommandOutput> {
    const page = await this.#client.send(
      new s3.ListObjectsV2Command({
        Bucket: this.#bucket,
        Delimiter: "/",
        EncodingType: "url",
        ...input,
      }),
    );
    // Anything else that parses as an empty listing would hide what is stored.
    if (!page.Name) throw new StoreError("invalid", "the endpoint does not answer as S3 does");
    return page;
  }

  /** A `HEAD` has no body to say what is wrong, and some servers answer a put to a missing bucket by creating it. */
  async #checkBucket(): Promise<void> {
    if (this.#isChecked) return;
    await this.#listPage({ Prefix: this.#prefix, MaxKeys: 1 }).catch((error: Error) => {
      // A reader may be allowed its objects and no listing.
      if (error.name !== "AccessDenied") throw failure(error, false);
    });
    this.#isChecked = true;
  }

  /** Credentials that have worked are being refreshed, which can fail for a while. The SDK tries once. */
  async #signed<T>(request: () => Promise<T>): Promise<T> {
    await this.#checkBucket();
    for (let wait = FIRST_WAIT; ; wait *= 2) {
      try {
        return await request();
      } catch (error) {
        if ((error as Error).name !== "CredentialsProviderError" || wait > LAST_WAIT) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
  }

  #read<T>(request: () => Promise<T>): Promise<T> {
    return this.#signed(request).catch((error) => Promise.reject(failure(error, false)));
  }

  /** MinIO may deny a write whose directory a deletion has just removed. */
  async #write<T>(request: () => Promise<T>, expected?: string): Promise<T> {
    for (let doubts = DOUBTS; ; doubts--) {
      try {
        return await this.#signed(request);
      } catch (cause) {
        const error = failure(cause, true, expected);
        const isDoubtful = error.fault === "denied" && (cause as Error).message === MINIOS_REFUSAL;
        if (!isDoubtful || doubts === 0) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, FIRST_WAIT));
    }
  }

  async #remove(request: () => Promise<unknown>): Promise<void> {
    await this.#write(request).catch(
      (error: StoreError) => error.fault === "not-found" || Promise.reject(error),
    );
  }
}

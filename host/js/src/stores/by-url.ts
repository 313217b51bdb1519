/** The store that a path or a URL leads to. */

import { createRequire } from "node:module";
import type { S3ClientConfig } from "@aws-sdk/client-s3";
import { invalid } from "../errors.js";
import type { Store } from "../store.js";
import { format, type Location } from "../urls.js";
import { settings } from "../values.js";
import { LocalStore } from "./local.js";
import { limitsOf, type S3Options } from "./s3-options.js";
import type { S3Store } from "./s3.js";

/** What is not given comes from the standard AWS variables and files. */
export interface StorageOptions extends S3Options {
  /** A server other than AWS, which is then addressed by path. */
  endpointUrl?: string;
  region?: string;
  /** Fixed credentials. */
  key?: string;
  secret?: string;
  token?: string;
}

/** @internal */
export function storeAt(root: Location, options?: StorageOptions): Store {
  if (root.bucket !== undefined) return bucketAt(root.bucket, root.key, options ?? {});
  if (options && Object.keys(options).length) {
    throw invalid("storageOptions are only for s3://", format(root));
  }
  return new LocalStore(root.key);
}

function configOf({ endpointUrl, region, key, secret, token }: StorageOptions): S3ClientConfig {
  settings(
    { endpointUrl, region, key, secret, token },
    { endpointUrl: "text", region: "text", key: "text", secret: "text", token: "text" },
  );
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL } = process.env;
  const endpoint = endpointUrl ?? (AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL || undefined);
  if (endpoint?.includes("@")) {
    throw invalid("the S3 endpoint holds a user name or password, which belong in the credentials");
  }
  const config = { endpoint, region, forcePathStyle: !!endpoint, followRegionRedirects: true };

  if (key !== undefined && secret !== undefined) {
    return {
      ...config,
      credentials: { accessKeyId: key, secretAccessKey: secret, sessionToken: token },
    };
  }
  if ((key ?? secret ?? token) !== undefined) {
    throw invalid("the options need both `key` and `secret`, or neither");
  }
  return config;
}

async function connect(config: S3ClientConfig, bucket: string, prefix: string, options: S3Options) {
  const { S3Client } = await import("@aws-sdk/client-s3");
  const { S3Store } = await import("./s3.js");
  const { AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  let region = config.region ?? (AWS_REGION || AWS_DEFAULT_REGION);
  // Another server's region is not this machine's, so only AWS has the SDK look further.
  if (!region && !config.endpoint) region = await new S3Client().config.region().catch(() => "");
  return new S3Store(
    new S3Client({ ...config, region: region || "us-east-1" }),
    bucket,
    prefix,
    options,
  );
}

/** The AWS SDK is optional, and can be loaded only asynchronously. So each call waits for it. */
function bucketAt(bucket: string, prefix: string, options: StorageOptions): Store {
  const location = format({ bucket, key: prefix && prefix.replace(/\/?$/, "/") });
  if (!/^[\w.-]+$/.test(bucket)) {
    throw invalid("a bucket's name has only letters, digits, dots and dashes", location);
  }
  try {
    createRequire(import.meta.url).resolve("@aws-sdk/client-s3");
  } catch {
    throw invalid("S3 needs the AWS SDK; run `npm install @aws-sdk/client-s3`", location);
  }
  const { endpointUrl, region, key, secret, token, ...own } = options;
  const config = configOf({ endpointUrl, region, key, secret, token });
  const limits = limitsOf(own);

  let loading: Promise<S3Store> | undefined;
  const store = () => (loading ??= connect(config, bucket, prefix, own));
  const objects = async () => (await store()).multipart;
  return {
    location,
    put: async (...args) => (await store()).put(...args),
    read: async (...args) => (await store()).read(...args),
    stat: async (...args) => (await store()).stat(...args),
    list: async (...args) => (await store()).list(...args),
    delete: async (...args) => (await store()).delete(...args),
    multipart: {
      limits,
      send: async (...args) => (await objects()).send(...args),
      begin: async (...args) => (await objects()).begin(...args),
      sendPart: async (...args) => (await objects()).sendPart(...args),
      copyPart: async (...args) => (await objects()).copyPart(...args),
      complete: async (...args) => (await objects()).complete(...args),
      abort: async (...args) => (await objects()).abort(...args),
      parts: async (...args) => (await objects()).parts(...args),
      uploads: async (...args) => (await objects()).uploads(...args),
    },
  };
}

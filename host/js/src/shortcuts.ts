/** The client's calls, for a path or a URL. They root a store where the command line does. */

import type { GcOptions, StatusOptions, VerifyOptions } from "./client.js";
import { Client } from "./node-client.js";
import type { GcReport, Status, Verification } from "./reports.js";
import type { StorageOptions } from "./stores/by-url.js";
import type { Handle, Stream, StreamOptions } from "./stream.js";
import { checkFile, format, parse, rootFor, split, type Location, type Url } from "./urls.js";

export interface UrlOptions {
  /** For an `s3://` URL. */
  storageOptions?: StorageOptions;
}

const MOST_CLIENTS = 16;

/** Each has a worker, so those of the latest roots are kept. One that is let go of ends with its streams. */
const clients = new Map<string, Client>();

function clientAt(root: Location, storageOptions?: StorageOptions): Client {
  const variables = Object.entries(process.env).filter(([name]) => name.startsWith("AWS_"));
  const key = JSON.stringify([format(root), storageOptions, variables]);
  const client = clients.get(key) ?? new Client(format(root), storageOptions);
  clients.delete(key);
  clients.set(key, client);

  const [oldest] = clients.keys();
  if (clients.size > MOST_CLIENTS && oldest) clients.delete(oldest);
  return client;
}

function locate(location: Location, storageOptions?: StorageOptions): [Client, string] {
  const [root, name] = split(location);
  return [clientAt(root, storageOptions), name];
}

/** A handle may have been made below another root: then that is taken, if the URL leads there. */
async function clientFor(
  url: Url,
  handle: Handle,
  storageOptions?: StorageOptions,
): Promise<Client> {
  const file = checkFile(parse(url));
  const [nearest, name] = locate(file, storageOptions);
  const { target } = await nearest.describe(handle);
  return target === name ? nearest : clientAt(rootFor(file, target), storageOptions);
}

/** Starts a file. Only its `commit()` publishes it. */
export async function open(
  url: Url,
  { storageOptions, ...options }: StreamOptions & UrlOptions = {},
): Promise<Stream> {
  const [client, name] = locate(checkFile(parse(url)), storageOptions);
  return client.open(name, options);
}

/** Goes on with the file for `url`, after the bytes that a handle covers. */
export async function recover(
  url: Url,
  handle: Handle,
  { storageOptions, ...options }: StreamOptions & UrlOptions = {},
): Promise<Stream> {
  return (await clientFor(url, handle, storageOptions)).recover(handle, options);
}

/** Publishes at `url` the bytes that a handle covers. False if they had been. */
export async function commit(url: Url, handle: Handle, options: UrlOptions = {}): Promise<boolean> {
  return (await clientFor(url, handle, options.storageOptions)).commit(handle);
}

/** Deletes all that the handle's stream has staged. */
export async function discard(url: Url, handle: Handle, options: UrlOptions = {}): Promise<void> {
  return (await clientFor(url, handle, options.storageOptions)).discard(handle);
}

/** See `Client.status`. */
export async function status(
  url: Url,
  { storageOptions, ...options }: StatusOptions & UrlOptions = {},
): Promise<Status> {
  const [client, name] = locate(parse(url), storageOptions);
  return client.status(name, options);
}

/** See `Client.verify`. */
export async function verify(
  url: Url,
  { storageOptions, ...options }: VerifyOptions & UrlOptions = {},
): Promise<Verification> {
  const [client, name] = locate(parse(url), storageOptions);
  return client.verify(name, options);
}

/** See `Client.gc`. */
export async function gc(
  url: Url,
  { storageOptions, ...options }: GcOptions & UrlOptions = {},
): Promise<GcReport> {
  const [client, name] = locate(parse(url), storageOptions);
  return client.gc(name, options);
}

/** The client, in Node. */

import { Worker } from "node:worker_threads";
import { Client as AnyClient } from "./client.js";
import type { Platform } from "./connection.js";
import { unsaved } from "./errors.js";
import type { Store } from "./store.js";
import { LocalStore } from "./stores/local.js";
import { storeAt, type StorageOptions } from "./stores/by-url.js";
import { unsavedAnywhere } from "./unsaved.js";
import { parse, type Url } from "./urls.js";

const platform: Platform = {
  spawn() {
    // Flags such as `--input-type` and `--import` are meant for the program, and would stop the worker.
    const worker = new Worker(new URL("worker/node.js", import.meta.url), { execArgv: [] });
    return {
      post: (message, transfer) => worker.postMessage(message, transfer),
      listen: (receive) => worker.on("message", receive),
      onFailure: (fail) => worker.on("error", (error) => fail(String(error))),
      hold: (isHeld) => (isHeld ? worker.ref() : worker.unref()),
      terminate: () => worker.terminate(),
    };
  },
  // A subclass has methods that the worker does not.
  place: (store) =>
    store.constructor === LocalStore
      ? { place: "local", root: (store as LocalStore).location, mode: (store as LocalStore).mode }
      : undefined,
};

process.on("exit", (code) => {
  if (code !== 0) return;
  for (const location of unsavedAnywhere()) console.error(`onceward: ${unsaved(location).message}`);
});

export class Client extends AnyClient {
  /**
   * Works on a store, or below a path, a `file://` URL or `s3://bucket/prefix`. A directory is created when
   * something is first written.
   */
  constructor(root: Store | Url, storageOptions?: StorageOptions) {
    const isUrl = typeof root === "string" || root instanceof URL;
    const outside = (top: string) => {
      try {
        return storeAt(parse(top), top === "/" ? undefined : storageOptions);
      } catch {
        // The report names it as unreached.
        return undefined;
      }
    };
    super(
      isUrl ? storeAt(parse(root), storageOptions) : root,
      platform,
      isUrl ? outside : undefined,
    );
  }
}

/// <reference lib="esnext.disposable" preserve="true" />

/** The package, in Node. */

export * from "./common.js";
export { Client } from "./node-client.js";
export {
  commit,
  discard,
  gc,
  open,
  recover,
  status,
  verify,
  type UrlOptions,
} from "./shortcuts.js";
export type { StorageOptions } from "./stores/by-url.js";
export { LocalStore, type LocalStoreOptions } from "./stores/local.js";
export type { Url } from "./urls.js";

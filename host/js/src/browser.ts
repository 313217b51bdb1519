/// <reference lib="esnext.disposable" preserve="true" />

/** The package, in a browser. */

import { Client as AnyClient } from "./client.js";
import type { Store } from "./store.js";
import { webPort } from "./web-port.js";

export * from "./common.js";
export { FilesStore } from "./stores/files.js";

export class Client extends AnyClient {
  /** Any store but a `FilesStore` needs a cross-origin isolated page. */
  constructor(store: Store) {
    super(store, {
      spawn: () =>
        webPort(new Worker(new URL("./worker/browser.js", import.meta.url), { type: "module" })),
    });
  }
}

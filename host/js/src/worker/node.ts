/** The worker's entry, in Node. */

import { parentPort } from "node:worker_threads";
import type { ToWorker } from "../protocol.js";
import { LocalStore } from "../stores/local.js";
import { serve } from "./engine.js";

serve(
  {
    post: (message, transfer) => parentPort?.postMessage(message, transfer),
    // A port hands over message after message, which would keep a finished sync from being heard of.
    listen: (receive) =>
      parentPort?.on("message", (message: ToWorker) => setImmediate(receive, message)),
  },
  (root, mode) => new LocalStore(root, { mode }),
);

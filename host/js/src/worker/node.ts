/** The worker's entry, in Node. */

import { parentPort } from "node:worker_threads";
import { LocalStore } from "../stores/local.js";
import { serve } from "./engine.js";

serve(
  {
    post: (message, transfer) => parentPort?.postMessage(message, transfer),
    listen: (receive) => parentPort?.on("message", receive),
  },
  (root) => new LocalStore(root),
);

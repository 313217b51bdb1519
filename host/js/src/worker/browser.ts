/** The worker's entry, in a browser. */

import type { ToWorker } from "../protocol.js";
import { serve } from "./engine.js";

serve({
  post: (message, transfer) => postMessage(message, { transfer }),
  listen: (receive) =>
    addEventListener("message", (event: MessageEvent<ToWorker>) => receive(event.data)),
});

/** A browser's worker, as a connection uses it. */

import type { FromWorker, WorkerPort } from "./protocol.js";

export function webPort(worker: Worker): WorkerPort {
  return {
    post: (message, transfer = []) => worker.postMessage(message, transfer),
    listen: (receive) =>
      (worker.onmessage = (event: MessageEvent<FromWorker>) => receive(event.data)),
    onFailure: (fail) =>
      (worker.onerror = (event) => fail(event.message || "its worker did not load")),
    hold: () => undefined,
    terminate: () => Promise.resolve(worker.terminate()),
  };
}

/**
 * Shared memory through which a blocked worker gets a store's answer. The component's calls are
 * synchronous, so the worker cannot go back to its event loop for a message.
 */

import type { Fault } from "./store.js";

export type Reply = { value?: unknown } | { fault: Fault; message: string };

const [EMPTY, BYTES, TEXT] = [0, 1, 2];
const HEADER = 8;

export function newMailbox(): SharedArrayBuffer {
  return new SharedArrayBuffer(HEADER, { maxByteLength: 256 << 20 });
}

export function deliver(mailbox: SharedArrayBuffer, reply: Reply): void {
  const raw = "value" in reply && reply.value instanceof Uint8Array ? reply.value : undefined;
  const bytes = raw ?? new TextEncoder().encode(JSON.stringify(reply));
  if (mailbox.byteLength < HEADER + bytes.length) mailbox.grow(HEADER + bytes.length);
  new Uint8Array(mailbox, HEADER, bytes.length).set(bytes);
  const header = new Int32Array(mailbox, 0, 2);
  header[1] = bytes.length;
  Atomics.store(header, 0, raw ? BYTES : TEXT);
  Atomics.notify(header, 0);
}

export function collect(mailbox: SharedArrayBuffer): Reply {
  const header = new Int32Array(mailbox, 0, 2);
  while (Atomics.load(header, 0) === EMPTY) Atomics.wait(header, 0, EMPTY);
  const bytes = new Uint8Array(new Uint8Array(mailbox, HEADER, header[1]));
  return Atomics.exchange(header, 0, EMPTY) === BYTES
    ? { value: bytes }
    : (JSON.parse(new TextDecoder().decode(bytes)) as Reply);
}

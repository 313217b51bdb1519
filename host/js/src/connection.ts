/** A client's worker: calls on the component in it, and the service of the stores that stay here. */

import { dispatcher, faultOf, type Dispatch } from "./dispatch.js";
import { invalid, toError, trapped, type Failure } from "./errors.js";
import { deliver, newMailbox, type Reply } from "./mailbox.js";
import type { FromWorker, Placement, Ref, ToWorker, WorkerPort } from "./protocol.js";
import type { Store } from "./store.js";
import { FilesStore } from "./stores/files.js";
import { Unsaved } from "./unsaved.js";

export interface Platform {
  spawn(): WorkerPort;
  /** For a store that the worker can run itself. */
  place?(store: Store): Placement | undefined;
}

type Call = Omit<Extract<ToWorker, { type: "call" }>, "type" | "id">;

interface Served {
  store: Store;
  dispatch: Dispatch;
  mailbox?: SharedArrayBuffer;
}

/** The store's methods that have an answer. Any other may return anything, such as a `Map` from `set`. */
const ANSWERING = new Set([
  "read",
  "stat",
  "list",
  "append.crc32",
  "multipart.begin",
  "multipart.sendPart",
  "multipart.copyPart",
  "multipart.parts",
  "multipart.uploads",
]);

/** Posting a file takes a call to the browser's own process, so a few go at a time. */
const FILES_AT_ONCE = 100;

/** The part that the worker's listener holds. It holds no `Connection`, which can so be collected. */
class Session {
  readonly served: Served[] = [];
  readonly calls = new Map<number, (answer: Extract<FromWorker, { type: "answer" }>) => void>();
  readonly #transfers = new Map<unknown, Promise<Reply>>();
  /** What the stores threw in the running call, by the words that the component was given. */
  readonly thrown = new Map<string, unknown>();
  end?: Failure;

  constructor(readonly port: WorkerPort) {
    port.listen((message) => this.#receive(message));
    port.onFailure((cause) => this.stop(trapped(cause)));
    port.hold(false);
  }

  stop(failure: Failure): void {
    this.end ??= failure;
    for (const [id, settle] of this.calls) settle({ type: "answer", id, failure: this.end });
    this.calls.clear();
  }

  #receive(message: FromWorker): void {
    if (message.type === "answer") {
      this.calls.get(message.id)?.(message);
      this.calls.delete(message.id);
      this.thrown.clear();
      this.port.hold(this.calls.size > 0);
      return;
    }
    const served = this.served[message.store];
    if (!served || this.end) return;
    if (message.type === "read") return (served.store as FilesStore).onRead?.(message.bytes);
    const { method, args, transfer } = message;
    if (transfer !== undefined)
      return void this.#transfers.set(transfer, this.#serve(served, method, args));
    const isTransfer = method === "wait" || method === "forget";
    const reply = isTransfer ? this.#transfers.get(args[0]) : this.#serve(served, method, args);
    if (isTransfer) this.#transfers.delete(args[0]);
    const { mailbox } = served;
    if (method === "forget" || !mailbox) return;
    reply
      ?.then((reply) => deliver(mailbox, reply))
      .catch((thrown) => deliver(mailbox, faultOf(thrown)));
  }

  async #serve({ dispatch }: Served, method: string, args: unknown[]): Promise<Reply> {
    try {
      const value = await dispatch(method, args);
      return ANSWERING.has(method) ? { value } : {};
    } catch (thrown) {
      const fault = faultOf(thrown);
      if (this.thrown.size < 100 && fault.fault !== "not-found")
        this.thrown.set(fault.message, thrown);
      return fault;
    }
  }
}

const unreachable = new FinalizationRegistry<() => void>((release) => release());

export class Connection {
  readonly #session: Session;
  readonly #clients = new Map<Store, Promise<Ref>>();
  readonly unsaved = new Unsaved();
  #lastId = 0;
  /** The component's client for the connection's own store. */
  readonly client: Promise<Ref>;

  constructor(
    readonly store: Store,
    readonly platform: Platform,
  ) {
    const placement = this.#placement(store);
    this.#session = new Session(platform.spawn());
    unreachable.register(this, Connection.#terminator(this.#session.port));
    this.client = this.clientFor(store, placement);
    this.client.catch(() => undefined);
  }

  static #terminator(port: WorkerPort): () => void {
    return () => void port.terminate();
  }

  static #dropper(port: WorkerPort, { ref }: Ref): () => void {
    return () => port.post({ type: "drop", ref });
  }

  #placement(store: Store): Placement {
    if (typeof store?.stat !== "function") throw invalid("expected a store");
    const own =
      store instanceof FilesStore ? { place: "files" as const } : this.platform.place?.(store);
    if (!own && typeof SharedArrayBuffer === "undefined") {
      throw invalid("this store needs a cross-origin isolated page; only a FilesStore does not");
    }
    return (
      own ?? {
        place: "client",
        appends: !!store.append,
        limits: store.multipart && { ...store.multipart.limits },
        atOnce: store.multipart?.atOnce,
      }
    );
  }

  /** Brings a store into this worker, as a copy between two stores needs. */
  clientFor(store: Store, placement = this.#placement(store)): Promise<Ref> {
    const client = this.#clients.get(store) ?? this.#add(store, placement);
    this.#clients.set(store, client);
    return client;
  }

  async #add(store: Store, placement: Placement): Promise<Ref> {
    const { port, served } = this.#session;
    const mailbox = placement.place === "client" ? newMailbox() : undefined;
    const number = served.push({ store, dispatch: dispatcher(store), mailbox }) - 1;
    port.post({ type: "store", store: number, placement, mailbox });
    const files = store instanceof FilesStore ? store.files : [];
    for (let at = 0; at < files.length && !this.#session.end; at += FILES_AT_ONCE) {
      port.post({ type: "files", store: number, files: files.slice(at, at + FILES_AT_ONCE) });
      await new Promise((resolve) => setTimeout(resolve));
    }
    return this.call("", "connect", number);
  }

  /** The full path or URL of a name in the store. */
  locate(name: string, store = this.store): string {
    const root = store.location ?? "";
    return root && name && !root.endsWith("/") ? `${root}/${name}` : root + name;
  }

  async call<T = void>(on: Ref | string, method: string, ...args: unknown[]): Promise<T> {
    return (await this.#send({ on, method, args })).value as T;
  }

  /** A call that was given the store `other` too, whose objects its errors may name. */
  async callAcross<T = void>(
    other: Store,
    on: Ref | string,
    method: string,
    ...args: unknown[]
  ): Promise<T> {
    return (await this.#send({ on, method, args }, other)).value as T;
  }

  async json<T>(on: Ref | string, method: string, ...args: unknown[]): Promise<T> {
    return JSON.parse(await this.call<string>(on, method, ...args)) as T;
  }

  /** Writes bytes to a stream. It hands their buffer over, and gives it back. */
  async writeBlock(on: Ref, bytes: Uint8Array<ArrayBuffer>): Promise<ArrayBuffer | undefined> {
    return (await this.#send({ on, method: "write", args: [bytes], lent: bytes.buffer })).lent;
  }

  #send(call: Call, other = this.store): Promise<{ value?: unknown; lent?: ArrayBuffer }> {
    const session = this.#session;
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      if (session.end) return reject(toError(session.end));
      session.port.post({ type: "call", id, ...call }, call.lent && [call.lent]);
      session.port.hold(true);
      session.calls.set(id, ({ failure, ...answer }) => {
        if (!failure) return resolve(answer);
        const { inOtherStore, storeMessage } = failure.origin ?? {};
        const object = this.locate(failure.object, inOtherStore ? other : this.store);
        const thrown = storeMessage === undefined ? undefined : session.thrown.get(storeMessage);
        reject(toError({ ...failure, object }, thrown));
      });
    });
  }

  /** Drops a resource when its owner is collected, which is as harmless as a crash. */
  own(owner: object, resource: Ref): void {
    unreachable.register(owner, Connection.#dropper(this.#session.port, resource));
  }

  drop(resource: Ref): void {
    Connection.#dropper(this.#session.port, resource)();
  }

  async close(): Promise<void> {
    const { kind, code, remedy } = invalid("");
    this.#session.stop({
      kind,
      code,
      remedy,
      object: "",
      cause: "",
      message: "the client is closed",
    });
    await this.#session.port.terminate();
    await Promise.all(
      this.#session.served.splice(0).map(({ dispatch }) => dispatch("release", [])),
    );
  }
}

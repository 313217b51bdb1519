/** The component, in a worker: it makes each call that it is sent, on resources that it numbers. */

import { dispatcher } from "../dispatch.js";
import { invalid, trapped, type Failure } from "../errors.js";
import modules from "../generated/modules.js";
import { instantiate, type ImportObject } from "../generated/onceward.js";
import { collect } from "../mailbox.js";
import type { Build, FromWorker, Port, Ref, ToWorker } from "../protocol.js";
import { StoreError, type Store } from "../store.js";
import { FilesStore } from "../stores/files.js";
import { DISPOSE, storage, type Channel } from "./storage.js";

type Resource = Record<string | symbol, (...args: unknown[]) => unknown>;

/** A call has named a resource that was dropped. */
class Ended extends Error {}

/** A name that the component lacks must not pass for a call that returns nothing. */
function invoke(resource: Resource, method: string, args: unknown[]): unknown {
  if (typeof resource[method] !== "function") throw new TypeError(`it has no ${method}()`);
  return resource[method](...args);
}

function compile(name: string): WebAssembly.Module {
  const text = atob(modules[name] ?? "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new WebAssembly.Module(bytes);
}

export function serve(
  port: Port<FromWorker, ToWorker>,
  local?: (root: string, mode: number) => Store,
): void {
  const random = { getRandomU64: () => crypto.getRandomValues(new BigUint64Array(1))[0] };
  const component = instantiate(compile, {
    "onceward:core/storage": storage,
    "wasi:random/random": random,
  } as unknown as ImportObject);
  const stores = new Map<unknown, () => Channel>();
  const files = new Map<number, [string, File][]>();
  const resources = new Map<number, Resource>();
  let lastRef = 0;

  const find = (path: string) =>
    path
      .split(".")
      .reduce<unknown>((on, name) => Reflect.get(on as object, name), component) as Resource;

  function resolve(value: unknown, made: Resource[]): unknown {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((each) => resolve(each, made));
    if ("ref" in value) {
      const resource = resources.get((value as Ref).ref);
      if (!resource) throw new Ended();
      return resource;
    }
    if (!("build" in value)) return value;
    const { build, args = [], set } = value as Build;
    const built = Reflect.construct(find(build) as unknown as new () => Resource, args) as Resource;
    made.push(built);
    for (const [setting, values] of Object.entries(set)) {
      const resolved = values.map((each) => resolve(each, made));
      invoke(built, setting, resolved);
    }
    return built;
  }

  function number(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(number);
    if (typeof value !== "object" || value === null || !(DISPOSE in value)) return value;
    resources.set(++lastRef, value as Resource);
    return { ref: lastRef };
  }

  function call(
    { on, method, args }: Extract<ToWorker, { type: "call" }>,
    made: Resource[],
  ): unknown {
    if (method === "connect") {
      return Reflect.construct(component.writer.Client, [
        new storage.Store(stores.get(args[0])!()),
      ]);
    }
    const target = typeof on === "string" ? find(on) : (resolve(on, made) as Resource);
    const resolved = args.map((each) => resolve(each, made));
    return invoke(target, method, resolved);
  }

  function failureOf(thrown: unknown): Failure {
    if (thrown instanceof Ended) return { ...invalid(""), cause: "", message: "it has ended" };
    const { payload } = thrown as { payload?: Failure };
    if (!payload) return trapped(String(thrown));
    return { ...payload, origin: component.writer.lastErrorOrigin() };
  }

  function channelTo({ store, placement, mailbox }: Extract<ToWorker, { type: "store" }>): Channel {
    if (placement.place !== "client") {
      const onRead = (bytes: number) => port.post({ type: "read", store, bytes });
      const own =
        placement.place === "local"
          ? local!(placement.root, placement.mode)
          : new FilesStore(files.get(store) ?? [], onRead);
      return { appends: !!own.append, call: dispatcher(own), start: () => undefined };
    }
    const post = (method: string, args: unknown[], transfer?: number) => {
      // These alone are a view of the component's memory.
      if (method === "file.append") args = [args[0], (args[1] as Uint8Array).slice()];
      const bytes = args.filter((each) => each instanceof Uint8Array);
      port.post(
        { type: "store", store, method, args, transfer },
        bytes.map((each) => each.buffer as ArrayBuffer),
      );
    };
    const call = (method: string, args: unknown[]) => {
      post(method, args);
      const reply = collect(mailbox!);
      if ("fault" in reply) throw new StoreError(reply.fault, reply.message);
      return reply.value;
    };
    return { ...placement, call, start: post };
  }

  port.listen((message) => {
    if (message.type === "store") {
      stores.set(message.store, () => channelTo(message));
      files.set(message.store, []);
    } else if (message.type === "files") {
      files.get(message.store)?.push(...message.files);
    } else if (message.type === "drop") {
      resources.get(message.ref)?.[DISPOSE]?.();
      resources.delete(message.ref);
    } else {
      const { id, lent } = message;
      const made: Resource[] = [];
      try {
        port.post({ type: "answer", id, value: number(call(message, made)), lent }, lent && [lent]);
      } catch (error) {
        port.post({ type: "answer", id, failure: failureOf(error) });
      }
      made.forEach((resource) => resource[DISPOSE]?.());
    }
  });
}

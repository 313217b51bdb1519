/** Calls on a store by name, as they cross between threads, and the fault in what they throw. */

import { StoreError, type AppendFile, type Fault, type Store } from "./store.js";

const FAULTS: Record<string, Fault> = {
  ENOENT: "not-found",
  EEXIST: "exists",
  ENOSPC: "no-space",
  EDQUOT: "no-space",
  EACCES: "denied",
  EPERM: "denied",
  EROFS: "read-only",
  ENAMETOOLONG: "invalid",
  EXDEV: "unsupported",
  ENOTSUP: "unsupported",
  ETIMEDOUT: "outcome-unknown",
  ECONNRESET: "outcome-unknown",
  EPIPE: "outcome-unknown",
};

const OPTIONAL = ["crc32", "removeEmptyDirectory", "restrictTo"];

export function faultOf(thrown: unknown): { fault: Fault; message: string } {
  if (thrown instanceof StoreError) return { fault: thrown.fault, message: thrown.message };
  const code = thrown instanceof Error && "code" in thrown ? String(thrown.code) : "";
  return { fault: FAULTS[code] ?? "failed", message: String(thrown) };
}

/** Its result is a promise only if the store's is. */
export type Dispatch = (method: string, args: unknown[]) => unknown;

/** Methods are named as `stat` or `append.rename`. Those of `file` take a number that `append.create` was given, and
 * "release" closes them all. */
export function dispatcher(store: Store): Dispatch {
  const files = new Map<unknown, AppendFile>();
  const invoke = (on: object | undefined, name: string, args: unknown[]): unknown => {
    const method: unknown = on && Reflect.get(on, name);
    if (typeof method === "function") return Reflect.apply(method, on, args);
    if (!OPTIONAL.includes(name)) throw new StoreError("unsupported", `it has no ${name}()`);
  };
  return (method, args) => {
    if (method === "release")
      return Promise.allSettled([...files.values()].map(async (file) => file.close()));
    const [part = "", name] = method.split(".");
    const [number, ...rest] = args;
    if (name === undefined) return invoke(store, part, args);
    if (method === "append.create") {
      const keep = (file: AppendFile) => void files.set(number, file);
      const file = invoke(store.append, name, rest) as AppendFile | PromiseLike<AppendFile>;
      return "then" in file ? file.then(keep) : keep(file);
    }
    if (part !== "file")
      return invoke(part === "append" ? store.append : store.multipart, name, args);
    const file = files.get(number);
    if (name === "close") files.delete(number);
    return invoke(file, name, rest);
  };
}

/** Objects by name, with the directories that their names imply. */

import { StoreError, type Metadata } from "../store.js";

export class Tree<T> {
  /** For each directory, its entries by their own names; null stands for a directory. */
  readonly #directories = new Map<string, Map<string, T | null>>();

  constructor(readonly describe: (object: T) => Metadata) {}

  find(name: string): T | undefined {
    const [directory, own] = split(name);
    return this.#directories.get(directory)?.get(own) ?? undefined;
  }

  get(name: string): T {
    const object = this.find(name);
    if (object === undefined) throw new StoreError("not-found");
    return object;
  }

  set(name: string, object: T | null): void {
    const [directory, own] = split(name);
    if (object === null ? this.find(name) !== undefined : this.#directories.has(name)) {
      throw new StoreError("failed", "one name cannot be both a file and a directory");
    }
    if (directory && !this.#directories.has(directory)) this.set(directory, null);
    this.#directories.set(
      directory,
      (this.#directories.get(directory) ?? new Map<string, T | null>()).set(own, object),
    );
  }

  delete(name: string): void {
    const [directory, own] = split(name);
    const entries = this.#directories.get(directory);
    if (this.#directories.has(name) || !entries?.delete(own) || entries.size) return;
    this.#directories.delete(directory);
    if (directory) this.delete(directory);
  }

  stat(name: string): Metadata {
    return this.#directories.has(name)
      ? { kind: "directory", size: 0 }
      : this.describe(this.get(name));
  }

  list(directory: string, prefix: string): [string, Metadata][] {
    const entries = [...(this.#directories.get(directory) ?? [])].filter(([own]) =>
      own.startsWith(prefix),
    );
    return entries.map(([own, object]) => [
      own,
      object === null ? { kind: "directory", size: 0 } : this.describe(object),
    ]);
  }

  *names(): Generator<string> {
    for (const [directory, entries] of this.#directories) {
      for (const [own, object] of entries)
        if (object !== null) yield directory ? `${directory}/${own}` : own;
    }
  }
}

function split(name: string): [string, string] {
  const slash = name.lastIndexOf("/");
  return [name.slice(0, Math.max(slash, 0)), name.slice(slash + 1)];
}

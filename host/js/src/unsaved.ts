/** The sinks that hold records which no checkpoint has, so that no clean end drops those in silence. */

import type { Ref } from "./protocol.js";

/** Those of all clients, with their locations. */
const everywhere = new Map<Ref, string>();

export function unsavedAnywhere(): string[] {
  return [...everywhere.values()];
}

/** Those of one client. */
export class Unsaved {
  readonly #sinks = new Set<Ref>();

  add(sink: Ref, location: string): void {
    if (this.#sinks.has(sink)) return;
    this.#sinks.add(sink);
    everywhere.set(sink, location);
  }

  delete(sink: Ref): boolean {
    everywhere.delete(sink);
    return this.#sinks.delete(sink);
  }

  /** Forgets them all, and gives the location of one. */
  take(): string | undefined {
    const [first] = this.#sinks;
    const location = first && everywhere.get(first);
    for (const sink of this.#sinks) this.delete(sink);
    return location;
  }
}

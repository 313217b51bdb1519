/** Runs steps one after another, so that calls which are not awaited keep their order. */
export class Queue {
  #last: Promise<unknown> = Promise.resolve();
  #length = 0;

  get isIdle(): boolean {
    return this.#length === 0;
  }

  run<T>(step: () => Promise<T>): Promise<T> {
    this.#length++;
    const result = this.#last.then(step).finally(() => this.#length--);
    this.#last = result.catch(() => undefined);
    return result;
  }
}

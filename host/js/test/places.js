// `tests/run` starts these tests with the command in ONCEWARD_BIN, and with MinIO in the environment.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { S3Client } from "@aws-sdk/client-s3";
import { Client, LocalStore, MemoryStore } from "onceward";
import { S3Store } from "onceward/s3";

export function directory(t, parent = os.tmpdir()) {
  const made = fs.mkdtempSync(path.join(parent, "onceward-"));
  t.after(() => fs.rmSync(made, { recursive: true }));
  return made;
}

export function filesBelow(root) {
  const names = fs.readdirSync(root, { recursive: true });
  return names.filter((name) => fs.statSync(path.join(root, name)).isFile()).sort();
}

export function run(program, args, options) {
  const ran = spawnSync(program, args, { encoding: "utf8", maxBuffer: 1 << 28, ...options });
  assert.ifError(ran.error);
  return ran;
}

export function onceward(args, { exits = 0, ...options } = {}) {
  const ran = run(process.env.ONCEWARD_BIN, args, options);
  assert.equal(ran.status, exits, ran.stderr);
  return ran.stdout;
}

export function s3Store(bucket = "plain", client = new S3Client({ forcePathStyle: true })) {
  assert.match(process.env.AWS_ENDPOINT_URL, /^http:\/\/127\.0\.0\.1:/);
  return new S3Store(client, bucket, `js-${randomUUID()}`, { partSize: 5 << 20 });
}

/** The same store, answering each call in a later turn of the event loop. */
export function slowed(inner) {
  return new Proxy(inner, {
    get(target, key) {
      const value = target[key];
      if (key === "constructor" || key === "then") return undefined;
      if (typeof value !== "function") return key === "append" && value ? slowed(value) : value;
      return async (...args) => {
        await new Promise(setImmediate);
        const answer = value.apply(target, args);
        return key === "create" ? slowed(answer) : answer;
      };
    },
  });
}

const STORES = {
  disk: (t) => new LocalStore(directory(t)),
  memory: () => new MemoryStore(),
  "an asynchronous store": (t) => slowed(new LocalStore(directory(t))),
  S3: () => s3Store(),
};

export function connect(t, store) {
  const client = new Client(store);
  t.after(() => client.close());
  return client;
}

export function onEveryStore(name, body) {
  for (const [kind, make] of Object.entries(STORES)) {
    test(`${name}, on ${kind}`, (t) => body(connect(t, make(t)), t));
  }
}

export async function contents({ store }, name) {
  return Buffer.from(await store.read(name, 0, (await store.stat(name)).size));
}

/** The files that a reader would take, with their text. */
export async function visible(client, below = "") {
  const found = {};
  for (const [own, { kind }] of await client.store.list(below, "")) {
    const name = below ? `${below}/${own}` : own;
    if (own.startsWith(".")) continue;
    Object.assign(
      found,
      kind === "object"
        ? { [name]: String(await contents(client, name)) }
        : await visible(client, name),
    );
  }
  return found;
}

export async function written(opener, name, data, options) {
  const stream = await opener.open(name, options);
  await stream.write(data);
  return stream;
}

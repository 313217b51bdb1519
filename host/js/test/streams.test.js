import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { test } from "node:test";
import { createGzip, gunzipSync } from "node:zlib";
import { S3Client } from "@aws-sdk/client-s3";
import {
  Client,
  ConflictError,
  DamagedError,
  InvalidError,
  LocalStore,
  MemoryStore,
  OncewardError,
  RefusedError,
} from "onceward";
import {
  connect,
  contents,
  directory,
  filesBelow,
  onEveryStore,
  run,
  s3Store,
  slowed,
  visible,
  written,
} from "./places.js";

onEveryStore("the conformance suite passes", (client) => client.conformance());

onEveryStore("a stream resumes from its handle and appears once", async (client) => {
  const bytes = randomBytes(11_000_000);
  const first = await written(client, "a/file", bytes.subarray(0, 6_000_001));
  const handle = await first.persist();
  await first.write("lost");
  await first.persist();
  assert.deepEqual(await visible(client), {});
  assert.equal((await client.describe(handle)).length, 6_000_001);
  const second = await client.recover(handle);
  await second.write(bytes.subarray(second.position));
  const sealed = await second.seal();
  assert.deepEqual([await client.commit(sealed), await client.commit(sealed)], [true, false]);
  assert.ok(bytes.equals(await contents(client, "a/file")));
  const left = (await client.gc()).objects;
  assert.deepEqual(
    left.map(({ object, bytes }) => [object.split(".").at(-1), bytes]),
    [["receipt", 0]],
  );
});

onEveryStore("a file is replaced only on request", async (client) => {
  await (await written(client, "file", "old")).commit();
  await assert.rejects((await written(client, "file", "rude")).commit(), {
    constructor: ConflictError,
    code: "target-differs",
    object: /\/?file$/,
  });
  await (await written(client, "file", "new", { overwrite: true })).commit();
  assert.deepEqual(await visible(client), { file: "new" });
});

onEveryStore("a group is tried whole, and its first failure thrown", async (client) => {
  const handles = [];
  for (const name of ["a", "b", "c"])
    handles.push(await (await written(client, name, name)).seal());
  await client.store.put("b", new Uint8Array([33]));
  await assert.rejects(client.commitAll(handles), ConflictError);
  assert.deepEqual(await visible(client), { a: "a", b: "!", c: "c" });
  await client.store.delete("b");
  assert.deepEqual(await client.commitAll(handles), [false, true, false]);
});

test("pipeline and pipeTo fill a stream, and only commit publishes it", async (t) => {
  const client = connect(t, new MemoryStore());
  const [zipped, plain] = [await client.open("zipped"), await client.open("plain")];
  await pipeline(Readable.from(["one ", "two"]), createGzip(), zipped);
  await new Blob(["three"]).stream().pipeTo(plain);
  assert.deepEqual(await visible(client), {});
  await Promise.all([zipped.commit(), plain.commit()]);
  assert.equal(
    `${gunzipSync(client.store.get("zipped"))} ${await contents(client, "plain")}`,
    "one two three",
  );
});

test("what a failed pipeline wrote cannot be committed", async (t) => {
  const client = connect(t, new MemoryStore());
  async function* source() {
    yield "half";
    throw new Error("the source died");
  }
  const [node, web] = [await client.open("node"), await client.open("web")];
  await assert.rejects(pipeline(Readable.from(source()), node), /the source died/);
  await assert.rejects(ReadableStream.from(source()).pipeTo(web), /the source died/);
  for (const stream of [node, web]) await assert.rejects(stream.commit(), InvalidError);
  assert.deepEqual(await visible(client), {});
});

test("nor can a stream whose pipe failed late or on a chunk, or whose writer is still at work", async (t) => {
  const client = connect(t, new MemoryStore());
  async function* large() {
    yield* [Buffer.alloc(8 << 20), Buffer.alloc(8 << 20)];
    throw new Error("the source died");
  }
  const chunks = () => ["a", {}, "b"];
  for (const fill of [
    (stream) => assert.rejects(pipeline(Readable.from(large()), stream)),
    (stream) => assert.rejects(pipeline(Readable.from(chunks()), stream)),
    (stream) => assert.rejects(ReadableStream.from(chunks()).pipeTo(stream)),
    (stream) =>
      void ["a", "b"].map(WritableStreamDefaultWriter.prototype.write, stream.getWriter()),
  ]) {
    const stream = await client.open("file");
    await fill(stream);
    await Promise.all(
      [stream.commit(), stream.seal()].map((ended) => assert.rejects(ended, InvalidError)),
    );
  }
  assert.deepEqual(await visible(client), {});
});

test("a file in memory is not replaced by a directory", async (t) => {
  const client = connect(t, new MemoryStore());
  await (await written(client, "a", "kept")).commit();
  await assert.rejects(client.open("a/b"), RefusedError);
  assert.deepEqual(await visible(client), { a: "kept" });
});

test("closing a client closes its store's open files", async (t) => {
  const store = new MemoryStore();
  const { create } = store.append;
  const close = t.mock.fn();
  store.append.create = (name) => Object.assign(create(name), { close });
  const client = new Client(store);
  await client.open("file");
  await client.close();
  assert.equal(close.mock.callCount(), 1);
});

test("writes that are not awaited keep their order", async (t) => {
  const client = connect(t, new MemoryStore());
  const stream = await client.open("file");
  const parts = [3, 2_000_000, 0, 1, 1 << 20, 700_000, 5].map((length) => randomBytes(length));
  await Promise.all([...parts.map((part) => stream.write(part)), stream.commit()]);
  assert.ok(Buffer.concat(parts).equals(client.store.get("file")));
});

test("the event loop runs while the worker waits for a store", async (t) => {
  const store = new MemoryStore();
  const { rename } = store.append;
  let release;
  store.append.rename = (...args) =>
    new Promise((resolve) => (release = resolve)).then(() => rename(...args));
  const committed = (await written(connect(t, store), "file", "x")).commit();
  while (!release) await new Promise(setImmediate);
  assert.equal(store.get("file"), undefined);
  release();
  assert.equal(await committed, true);
});

test("damage is a typed error with its fields", async (t) => {
  const root = directory(t);
  const client = connect(t, root);
  const handle = await (await written(client, "file", "0123456789")).persist();
  const staged = path.join(root, filesBelow(root)[0]);
  fs.truncateSync(staged, 4);
  await assert.rejects(client.recover(handle), {
    constructor: DamagedError,
    name: "DamagedError",
    kind: "damaged",
    object: staged,
    expected: 10,
    found: 4,
  });
  assert.equal((await client.verify("", { handle })).findings[0].code, "wrong-length");
  await assert.rejects(client.recover(handle.subarray(0, 20)), { code: "handle-cut" });
  await client.discard(handle);
  assert.deepEqual(filesBelow(root), []);
});

test("a wrong argument is refused, and the client goes on", async (t) => {
  const client = connect(t, new MemoryStore());
  const stream = await client.open("file");
  for (const wrong of [
    () => client.open("../out"),
    () => client.open(7),
    () => client.open("\ud800"),
    () => client.open("a", { overwite: true }),
    () => client.open("a", { overwrite: "no" }),
    () => client.recover("4f57"),
    () => client.gc("", { olderThan: -1 }),
    () => stream.write(7),
    () => stream.write(null),
  ]) {
    await assert.rejects(wrong, InvalidError, String(wrong));
  }
  assert.throws(() => new LocalStore("s3://bucket"), /onceward\/s3/);
  await stream.commit();
  await assert.rejects(stream.write("late"), InvalidError);
  assert.deepEqual(await visible(client), { file: "" });
  await client.close();
  await assert.rejects(client.status(), /closed/);
});

test("what a store throws is the error's cause, and nothing after it succeeds", async (t) => {
  const store = new MemoryStore();
  const { create } = store.append;
  const full = Object.assign(new Error("the card is full"), { code: "ENOSPC" });
  store.append.create = (name) =>
    Object.assign(create(name), { append: () => Promise.reject(full) });
  const stream = await written(connect(t, store), "file", "bytes");
  await assert.rejects(stream.persist(), {
    constructor: RefusedError,
    code: "no-space",
    cause: full,
  });
  await assert.rejects(stream.commit(), OncewardError);
  assert.equal(store.get("file"), undefined);
});

test("a store that answers with nonsense fails the call, not the client", async (t) => {
  const store = new MemoryStore();
  const client = connect(t, store);
  for (const nonsense of [undefined, "text", { kind: "object", size: -1 }]) {
    store.stat = () => nonsense;
    await assert.rejects(client.open("file"), RefusedError);
  }
  delete store.stat;
  assert.equal(await (await client.open("file")).commit(), true);
});

test("a store whose put replaces fails the conformance suite by that rule", async (t) => {
  class Replacing extends MemoryStore {
    put(name, bytes) {
      this.delete(name);
      super.put(name, bytes);
    }
  }
  await assert.rejects(connect(t, slowed(new Replacing())).conformance(), /is broken.*The rule:/);
});

test("a listing of S3 stops at the page that takes it past `most`", async () => {
  const client = new S3Client({ forcePathStyle: true });
  const inSmallPages = (next) => (args) => next({ ...args, input: { MaxKeys: 2, ...args.input } });
  client.middlewareStack.add(inSmallPages, { step: "initialize" });
  const store = s3Store("plain", client);
  for (const name of "abcdefg") await store.put(`many/${name}`, new Uint8Array(1));
  assert.equal((await store.list("many", "", 2)).length, 4);
  assert.equal((await store.list("many", "")).length, 7);
});

test("a missing bucket is named as such", async (t) => {
  await assert.rejects(connect(t, s3Store("absent")).open("file"), /NoSuchBucket/);
});

test("a client that is left open does not keep the process running", (t) => {
  const script = `import { Client } from "onceward"; await (await new Client(process.argv[1]).open("file")).commit();`;
  const root = directory(t);
  assert.equal(
    run(process.execPath, ["--input-type=module", "-e", script, root], {
      cwd: import.meta.dirname,
      timeout: 120_000,
    }).status,
    0,
  );
  assert.deepEqual(filesBelow(root), ["file"]);
});

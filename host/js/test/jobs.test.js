import assert from "node:assert/strict";
import fs from "node:fs";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { FencedError, InvalidError, LocalStore, MemoryStore } from "onceward";
import { connect, contents, directory, onEveryStore, visible, written } from "./places.js";

const stateOf = async (checkpoint) => String(Buffer.from(await checkpoint.readState()));
const joined = async (client, below) =>
  Object.entries(await visible(client, below))
    .sort()
    .map(([, text]) => text)
    .join("");

onEveryStore("a job resumes from its checkpoint, and its predecessor is fenced", async (client) => {
  const checkpoints = client.checkpoints("state");
  const first = await checkpoints.takeOver();
  assert.equal(first.latest, null);
  const stream = await written(first, "out/file", "kept, ");
  await first.save("offset=1", { streams: [await stream.persist()] });
  await stream.write("lost");
  await assert.rejects(stream.commit(), InvalidError);

  const second = await checkpoints.takeOver();
  await assert.rejects(first.save("stale"), FencedError);
  assert.equal(await stateOf(second.latest), "offset=1");
  const resumed = await second.recover(second.latest.streams[0]);
  await resumed.write("and more");
  await second.save("offset=2", { files: [await resumed.seal()] });
  assert.deepEqual(await visible(client, "out"), { "out/file": "kept, and more" });
  assert.deepEqual((await client.verify()).findings, []);
});

test("blobs are shared, copied to a savepoint in another store, and restored", async (t) => {
  const [client, other] = [connect(t, new MemoryStore()), connect(t, new MemoryStore())];
  const [checkpoints, large] = [client.checkpoints("state"), Buffer.alloc(5_000_000, "state")];
  const job = await checkpoints.takeOver({ retain: 2 });
  const shared = [];
  for (let round = 0; round < 3; round++) {
    const draft = await job.begin();
    await draft.write(large);
    shared.push(await draft.shareBlob("__proto__"));
    if (!shared.at(-1)) await draft.addBlob("__proto__", new Blob(["table"]).stream());
    await draft.save();
  }
  assert.deepEqual(shared, [false, true, true]);
  assert.equal((await checkpoints.list()).length, 2);
  await checkpoints.savepoint(other.checkpoints("point"));
  await client.checkpoints("new").restore(other.checkpoints("point"));
  const restored = await client.checkpoints("new").load();
  assert.ok(large.equals(await restored.readState()));
  assert.equal(String(await buffer(restored.readBlob("__proto__"))), "table");
});

test("a draft whose source failed cannot be saved", async (t) => {
  const checkpoints = connect(t, new MemoryStore()).checkpoints("state");
  const draft = await (await checkpoints.takeOver()).begin();
  async function* source() {
    yield "half";
    throw new Error("the source died");
  }
  await assert.rejects(draft.addBlob("blob", source()), /the source died/);
  await assert.rejects(draft.save(), /the source died/);
  assert.equal(await checkpoints.load(), null);
});

test("a rollback goes back one checkpoint, and all can be deleted", async (t) => {
  const checkpoints = connect(t, new MemoryStore()).checkpoints("state");
  const job = await checkpoints.takeOver();
  for (const state of ["one", "two"]) await job.save(state);
  await checkpoints.rollBack(await checkpoints.planRollback());
  assert.equal(await stateOf(await checkpoints.load()), "one");
  await checkpoints.deleteAll();
  assert.equal(await checkpoints.load(), null);
});

onEveryStore("a sink has each record once after a crash", async (client) => {
  const lines = Array.from({ length: 60 }, (_, number) => `line ${number}\n`);
  const first = await client.sink("out", { rollSize: 100 });
  for (const line of lines.slice(0, 25)) await first.write(line);
  await first.checkpoint("25");
  await first.write("lost\n");
  const second = await client.sink("out", { rollSize: 100 });
  for (const line of lines.slice(Number(String(Buffer.from(second.position)))))
    await second.write(line);
  await second.finish("60");
  await assert.rejects(first.checkpoint("26"), FencedError);
  assert.equal(await joined(client, "out"), lines.join(""));
});

test("a sink compresses, partitions and takes whole files", async (t) => {
  const client = connect(t, new MemoryStore());
  const sink = await client.sink("out", { suffix: ".csv", header: "id\n", compression: "gzip" });
  await assert.rejects(sink.write("1\n", "../up"), InvalidError);
  await sink.write("1\n", await client.partitionName("day", "a/b"));
  await sink.writeFile((file) => file.write("whole"), { partition: "z", suffix: ".bin" });
  await assert.rejects(
    sink.writeFile(() => Promise.reject(new Error("no footer"))),
    /no footer/,
  );
  await sink.finish("end");
  const [zipped, whole, ...rest] = Object.keys(await visible(client)).sort();
  assert.match(zipped, /^out\/day=a%2Fb\/.*\.csv\.gz$/);
  assert.deepEqual(
    [
      String(gunzipSync(await contents(client, zipped))),
      String(await contents(client, whole)),
      rest,
    ],
    ["id\n1\n", "whole", []],
  );
});

test("a prepared checkpoint publishes nothing until it is committed", async (t) => {
  const client = connect(t, new MemoryStore());
  const sink = await client.sink("out", { restore: 0 });
  await sink.write("record\n");
  await sink.roll();
  await sink.prepare(1, "1");
  assert.equal(await joined(client), "");
  await sink.commit(1);
  assert.equal(await joined(client), "record\n");
});

test("a position or state may be reused as soon as the call returns", async (t) => {
  const client = connect(t, new MemoryStore());
  const [sink, job, reused] = [
    await client.sink("out"),
    await client.checkpoints("state").takeOver(),
    Buffer.from("1"),
  ];
  const saves = [sink.checkpoint(reused), job.save(reused)];
  reused.write("9");
  await Promise.all(saves);
  assert.deepEqual(
    [
      String(Buffer.from((await client.sink("out")).position)),
      await stateOf(await client.checkpoints("state").load()),
    ],
    ["1", "1"],
  );
});

test("a draft whose source fails keeps no blob", async (t) => {
  const root = directory(t);
  const job = await connect(t, new LocalStore(root)).checkpoints("job").takeOver();
  async function* source() {
    yield "bytes";
    throw new Error("the source failed");
  }
  await assert.rejects((await job.begin()).addBlob("blob", source()), /the source failed/);
  assert.deepEqual(fs.readdirSync(`${root}/job/blobs`), []);
});

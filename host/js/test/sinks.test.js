import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { LocalStore, MemoryStore, StoreError } from "onceward";
import { connect, directory, filesBelow, slowed, written } from "./places.js";

const onDisk = (t) => connect(t, new LocalStore(directory(t)));

test("a file is idle by the times of its records, and not of the checkpoints", async (t) => {
  const sink = await onDisk(t).sink("out", { rollIdle: 1000 });
  for (const round of ["1", "2"]) {
    await sink.write("record", "quiet");
    for (let step = 0; step < 24; step++) {
      await sleep(50);
      await sink.write("record", "busy");
    }
    const { published } = await sink.checkpoint(round);
    assert.deepEqual(
      published.map(({ target }) => target.split("/")[1]),
      ["quiet"],
    );
  }
});

test("a whole file has the suffix of its sink, and no compression", async (t) => {
  const client = connect(t, new MemoryStore());
  const sink = await client.sink("out", { suffix: ".csv.gz", compression: "gzip" });
  await sink.writeFile((file) => file.write("whole"));
  assert.match((await sink.finish("1")).published[0].target, /1\.csv$/);
});

test("a loss is not reported while it cannot be told from a takeover", async (t) => {
  const root = directory(t);
  const store = new LocalStore(root);
  const job = await connect(t, slowed(store)).checkpoints("job").takeOver();
  const stream = await written(job, "file", "bytes");
  await connect(t, new LocalStore(root)).checkpoints("job").takeOver();

  const stat = store.stat.bind(store);
  store.stat = (name) => {
    if (name.endsWith(".epoch")) throw new StoreError("transient");
    return stat(name);
  };
  await assert.rejects(stream.persist(), { code: "transient" });
});

test("an error names the root of the store that its object is in", async (t) => {
  const [output, state] = [onDisk(t), onDisk(t)];
  const root = state.store.location;
  const isInState = (error) => error.object.startsWith(`${root}/`);
  const options = { state: [state, "kept"] };
  const old = await output.sink("out", options);
  await (await output.sink("out", options)).checkpoint("1");
  await assert.rejects(old.checkpoint("2"), isInState);

  for (const name of filesBelow(root).filter((name) => name.endsWith(".manifest")))
    fs.truncateSync(path.join(root, name), 20);
  await assert.rejects(output.sink("out", options), isInState);

  const [job, taken] = [output.checkpoints("job"), state.checkpoints("taken")];
  await (await job.takeOver()).save("state");
  await job.savepoint(taken);
  await assert.rejects(job.savepoint(taken), isInState);
});

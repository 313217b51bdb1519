// What must hold with no option: no repeat, no silent loss, and no leak.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Client, InvalidError, LocalStore, MemoryStore } from "onceward";
import { connect, directory, filesBelow, run, slowed, visible, written } from "./places.js";

const CHANGES = [
  "linkSync",
  "unlinkSync",
  "renameSync",
  "symlinkSync",
  "fsyncSync",
  "fdatasyncSync",
];

/** As a crash would, it lets only so many changes to the disk happen. It says whether it stopped one. */
async function crashingAfter(t, changes, work) {
  for (const name of CHANGES) {
    const real = fs[name];
    t.mock.method(fs, name, (...args) => {
      if (changes-- <= 0) throw Object.assign(new Error("crashed"), { code: "EIO" });
      return real(...args);
    });
  }
  await work().catch(() => undefined);
  t.mock.restoreAll();
  return changes < 0;
}

function take(file) {
  if (!fs.existsSync(file)) return "";
  const text = fs.readFileSync(file, "utf8");
  fs.rmSync(file);
  return text;
}

for (const isResumed of [false, true]) {
  test(`a crash at any step of a commit repeats no ${isResumed ? "resumed" : "plain"} file`, async (t) => {
    const root = directory(t);
    // This store runs in our thread, where the mocks are.
    const client = connect(t, slowed(new LocalStore(root)));
    for (let changes = 0, hasCrashed = true; hasCrashed; changes++) {
      const name = `out/${changes}`;
      let stream = await written(client, name, "one, ");
      if (isResumed) stream = await client.recover(await stream.persist());
      await stream.write("two");
      const handle = await stream.seal();
      hasCrashed = await crashingAfter(t, changes, () => client.commit(handle));
      const first = take(path.join(root, name));
      await client.commit(handle);
      assert.equal(first + take(path.join(root, name)), "one, two", `after ${changes} changes`);
    }
  });
}

test("a clean end that would drop records fails, and an abandoned sink does not", async () => {
  const client = new Client(new MemoryStore());
  const unsaved = async () => {
    const sink = await client.sink("out");
    await sink.write("record\n");
    return sink;
  };
  const refusal = { constructor: InvalidError, code: "unsaved" };
  await assert.rejects((await unsaved())[Symbol.asyncDispose](), refusal);
  await (await unsaved()).abandon();
  const saved = await unsaved();
  await saved.checkpoint("1");
  await saved[Symbol.asyncDispose]();
  await unsaved();
  await assert.rejects(client[Symbol.asyncDispose](), refusal);
});

test("a process that ends with unsaved records says so", (t) => {
  const script = `import { Client } from "onceward";
    await (await new Client(process.argv[1]).sink("out")).write("record");`;
  const ran = run(process.execPath, ["--input-type=module", "-e", script, directory(t)], {
    cwd: import.meta.dirname,
  });
  assert.match(ran.stderr, /out.*since the last checkpoint/);
});

const modes = (root) =>
  new Set(filesBelow(root).map((name) => fs.statSync(path.join(root, name)).mode & 0o777));

test("a store's mode covers what is staged, saved and published", async (t) => {
  const root = directory(t);
  const client = connect(t, new LocalStore(root, { mode: 0o600 }));
  const sink = await client.sink("out");
  await sink.write("secret\n");
  await sink.checkpoint("1");
  assert.deepEqual(modes(root), new Set([0o600]));
  await sink.finish("2");
  assert.deepEqual(modes(root), new Set([0o600]));
});

test("an overwrite stages in private, and keeps the group and the ACL", async (t) => {
  const root = directory(t);
  const [client, file] = [connect(t, root), path.join(root, "secret")];
  fs.writeFileSync(file, "old", { mode: 0o600 });
  assert.equal(run("setfacl", ["-m", "u:4242:r", file]).status, 0);
  const rights = () => run("getfacl", ["-np", file]).stdout;
  const before = rights();
  const stream = await written(client, "secret", "new", { overwrite: true });
  await stream.persist();
  assert.deepEqual(modes(path.join(root, ".onceward")), new Set([0o600]));
  await stream.commit();
  assert.deepEqual([rights(), await visible(client)], [before, { secret: "new" }]);
});

test("gc gives up the one stream that it is asked to", async (t) => {
  const client = connect(t, directory(t));
  const [doomed, kept] = [await written(client, "a", "a"), await written(client, "b", "b")];
  const { lineage } = await client.describe(await doomed.persist());
  const handle = await kept.persist();
  await assert.rejects(client.gc("", { lineage: "a" }), InvalidError);
  assert.equal((await client.gc("", { lineage, olderThan: 0 })).freed_bytes, 1);
  assert.equal(await client.commit(handle), true);
});

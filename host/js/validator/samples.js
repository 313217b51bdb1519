// The validator's samples: a real job's store, as it was written and with damage done to it, and
// the checkpoints of a real Flink job.

import fs from "node:fs";
import path from "node:path";
import { Client, MemoryStore } from "../dist/node.js";

async function runJob() {
  const store = new MemoryStore();
  const client = new Client(store);
  const checkpoints = client.checkpoints("state");
  for (let hour = 1; hour <= 4; hour++) {
    // Each hour is a new run, which resumes after a crash.
    const job = await checkpoints.takeOver();
    const saved = job.latest?.streams[0];
    const orders = await (saved ? job.recover(saved) : job.open("out/orders.csv"));
    await orders.write(`${hour},order,19.99\n`.repeat(60 + 25 * hour));
    const draft = await job.begin();
    await draft.write(JSON.stringify({ offset: hour * 1000 }));
    await draft.addStream(await orders.persist());
    for (const name of ["customers.db", `index-${hour - 1}.sst`, `index-${hour}.sst`]) {
      if (!(await draft.shareBlob(name))) await draft.addBlob(name, name.repeat(150));
    }
    await draft.save();
    await orders.write("written after the checkpoint\n".repeat(8));
    await orders.persist();
  }
  await client.close();
  return new Map(store.names().map((name) => [name, store.get(name)]));
}

/** Its latest checkpoint has lost a pending file, and a stray file keeps an old one's directory alive. */
function flinkJob() {
  const root = path.join("..", "..", "tests", "snapshots", "flink-2.3");
  const names = fs.readdirSync(root, { recursive: true }).sort();
  const files = new Map();
  for (const name of names.filter((each) => fs.statSync(path.join(root, each)).isFile())) {
    files.set(name, fs.readFileSync(path.join(root, name)));
  }
  files.delete(names.find((name) => name.includes("-5.inprogress.")));
  const oldest = names.find((name) => name.endsWith("chk-1"));
  files.delete(`${oldest}/_metadata`);
  files.set(`${oldest}/notes.txt`, Buffer.from("Restored from here on Monday.\n"));
  return files;
}

export async function makeSamples() {
  const healthy = await runJob();
  const last = (ending) => [...healthy.keys()].findLast((name) => name.endsWith(ending));
  // What a crash leaves of a write, for cleanup to find.
  healthy.set(`${last(".manifest")}.0123456789abcdef.tmp`, new Uint8Array(96));
  const damaged = new Map(healthy);
  damaged.set(last(".segment"), healthy.get(last(".segment")).slice(0, 900));
  damaged.set(
    last(".blob"),
    healthy.get(last(".blob")).map((byte) => byte ^ 1),
  );
  const listed = (files) =>
    [...files].map(([name, bytes]) => [name, Buffer.from(bytes).toString("base64")]);
  return { healthy: listed(healthy), damaged: listed(damaged), flink: listed(flinkJob()) };
}

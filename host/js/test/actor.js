// One step of the power-cut test. `tests/actor.rs` is the same for Rust, and says how it is called.

import fs from "node:fs";
import { Client } from "onceward";

const [root, action, name, source, hex = ""] = process.argv.slice(2);
const client = new Client(root);
const bytes = fs.readFileSync(source);
const handle = Buffer.from(hex, "hex");

async function filled(opening) {
  const stream = await opening;
  await stream.write(bytes);
  return stream;
}

async function printHandle(opening) {
  const persisted = await (await filled(opening)).persist();
  console.log(JSON.stringify(Buffer.from(persisted).toString("hex")));
}

const ACTIONS = {
  persist: () => printHandle(client.open(name)),
  resume: () => printHandle(client.recover(handle)),
  commit: () => client.commit(handle),
  publish: async () => (await filled(client.open(name))).commit(),
  overwrite: async () => (await filled(client.open(name, { overwrite: true }))).commit(),
  async checkpoint() {
    const job = await client.checkpoints("job").takeOver();
    if (job.latest && bytes.equals(await job.latest.readState())) return;
    const file = await (await filled(job.open(name))).seal();
    const draft = await job.begin();
    await draft.write(bytes);
    await draft.addBlob("blob", bytes);
    await draft.addFile(file);
    await draft.save();
  },
  async sink() {
    const sink = await client.sink("out", { rollSize: 2000 });
    const start = sink.position ? Number(Buffer.from(sink.position)) : 0;
    for (const line of String(bytes.subarray(start)).split(/(?<=\n)/)) await sink.write(line);
    await sink.checkpoint(String(bytes.length));
  },
};

await ACTIONS[action]();

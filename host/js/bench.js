// For the benchmarks. Each line of input asks for a file: who, path, record size, records, records between syncs.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { Client } from "onceward";

let client;

async function ours(file, record, count, persistEvery) {
  client ??= new Client(path.dirname(file));
  const stream = await client.open(path.basename(file));
  for (let written = 1; written <= count; written++) {
    await stream.write(record);
    if (written % persistEvery === 0) await stream.persist();
  }
  await stream.commit();
}

async function builtIn(file, record, count, persistEvery) {
  const handle = await fs.promises.open(file, "wx");
  const stream = fs.createWriteStream("", { fd: handle.fd, autoClose: false });
  for (let written = 1; written <= count; written++) {
    if (written % persistEvery === 0 || written === count) {
      await new Promise((resolve) => stream.write(record, resolve));
      await handle.datasync();
    } else if (!stream.write(record)) await once(stream, "drain");
  }
  await handle.close();
}

for await (const line of createInterface(process.stdin)) {
  const [who, file, size, count, persistEvery] = line.split("\t");
  await { stream: ours, "built-in": builtIn }[who](file, randomBytes(+size), +count, +persistEvery);
  console.log("ok ");
}

// The table of scenarios that every language runs. CONTRIBUTING.md explains it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import * as onceward from "onceward";
import { connect, directory } from "./places.js";

const table = JSON.parse(
  fs.readFileSync(new URL("../../../tests/scenarios.json", import.meta.url)),
);

function stepsOn(named, t) {
  const store = (client, directory) => named[client].checkpoints(directory);
  const naming = {
    client: (url) => connect(t, url),
    open: (url) => onceward.open(url),
    "open-in": (opener, target) => named[opener].open(target),
    recover: (url, handle) => onceward.recover(url, named[handle]),
    "recover-in": (job, handle) => named[job].recover(named[handle]),
    persist: (file) => named[file].persist(),
    seal: (file) => named[file].seal(),
    "take-over": (client, directory) => store(client, directory).takeOver(),
    sink: (client, rollSize, state) =>
      named[client].sink("", { rollSize, state: state && [named[state], ""] }),
  };
  const asking = {
    commit: (file) => named[file].commit(),
    "commit-handle": (url, handle) => onceward.commit(url, named[handle]),
    "published-bytes": async (client, target) =>
      (await named[client].status(target)).published_bytes,
    gc: async (client, age, lineage) =>
      (await named[client].gc("", { olderThan: age * 1000, lineage })).freed_bytes,
    "wants-checkpoint": (sink) => named[sink].wantsCheckpoint,
  };
  const acting = {
    write: (file, text) => named[file].write(text),
    "discard-handle": (url, handle) => onceward.discard(url, named[handle]),
    save: (job, ...files) => named[job].save("", { files: files.map((file) => named[file]) }),
    savepoint: (from, to, directory) => store(from, directory).savepoint(store(to, directory)),
    restore: (from, to, directory) => store(to, directory).restore(store(from, directory)),
    records: async (sink, count, size) => {
      for (let at = 0; at < count; at++) await named[sink].write("x".repeat(size));
    },
    checkpoint: (sink) => named[sink].checkpoint("position"),
  };
  return async ([verb, ...words]) => {
    if (verb in asking) return asking[verb](...words);
    if (verb in naming) named[words[0]] = await naming[verb](...words.slice(1));
    else await acting[verb](...words);
  };
}

const ROOTS = { "a disk": directory, S3: () => `s3://plain/js-${randomUUID()}` };

for (const { name, steps } of table) {
  for (const [kind, newRoot] of Object.entries(ROOTS)) {
    const text = JSON.stringify(steps);
    if (kind === "S3" && !text.includes("$ROOT")) continue;

    test(`${name}, on ${kind}`, async (t) => {
      const run = stepsOn({}, t);
      const placed = text
        .replaceAll("$ROOT", newRoot(t))
        .replaceAll("$DISK", directory(t, "/dev/shm"));
      for (const step of JSON.parse(placed)) {
        const at = JSON.stringify(step);
        if (!step.fails) {
          assert.equal(await run(step.do), step.gives, at);
          continue;
        }
        await assert.rejects(
          run(step.do),
          (error) => {
            assert.equal(error.code, step.fails, `${at}: ${error.message}`);
            assert.equal(error.object, step.object ?? error.object, at);
            assert.doesNotMatch(error.message, /secret/);
            return true;
          },
          at,
        );
      }
    });
  }
}

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { directory, run } from "./places.js";

const host = path.dirname(import.meta.dirname);

const released = ["readme", "javascript"].map((name) => `tests/released/ec7cf22/${name}.md`);

/** Runs a page's examples as one module, in an empty directory that it returns. */
function runPage(t, page) {
  const blocks = [
    ...fs.readFileSync(path.join(host, "../..", page), "utf8").matchAll(/^```js\n(.*?)^```/gms),
  ];
  assert.ok(blocks.length);
  const cwd = directory(t);
  fs.mkdirSync(path.join(cwd, "node_modules"));
  fs.symlinkSync(host, path.join(cwd, "node_modules/onceward"));
  fs.symlinkSync(path.join(host, "node_modules/@aws-sdk"), path.join(cwd, "node_modules/@aws-sdk"));
  fs.writeFileSync(
    path.join(cwd, "page.mjs"),
    blocks.map((block) => block[1].replace('"my-bucket"', '"plain"')).join("\n"),
  );
  const ran = run(process.execPath, ["page.mjs"], { cwd });
  assert.equal(ran.status, 0, ran.stderr);
  return cwd;
}

for (const page of ["README.md", "docs/javascript.md", ...released]) {
  test(`the examples of ${page} run`, (t) => {
    runPage(t, page);
  });
}

test("the guide's job publishes its short last file", (t) => {
  const out = path.join(runPage(t, "docs/guide.md"), "out");
  const files = fs.readdirSync(out).filter((name) => name.startsWith("from-"));
  const published = files.sort().map((name) => fs.readFileSync(path.join(out, name), "utf8"));
  const numbers = Array.from({ length: 1020 }, (_, number) => `${number}\n`);
  assert.equal(published.join(""), numbers.join(""));
});

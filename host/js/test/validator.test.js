import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { crc32 } from "node:zlib";
import { IS_FIREFOX, launch, Validator } from "./browser.js";
import { connect, directory, filesBelow, onceward, run, s3Store, written } from "./places.js";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

/** Three checkpoints that share a blob, and a file whose producer died. */
function writeJob(root, scratch, store = "state") {
  for (const round of [1, 2, 3]) {
    const blob = path.join(scratch, "blob");
    fs.writeFileSync(blob, `blob ${round} `.repeat(500));
    const shared = round === 1 ? ["--blob", `base=${blob}`] : ["--share", "base"];
    const blobs = ["--blob", `delta${round}=${blob}`, ...shared];
    onceward(["checkpoint", "save", `${root}/${store}`, "--state", `offset=${round}`, ...blobs]);
  }
  const died = run(process.env.ONCEWARD_BIN, [
    "write",
    `${root}/out/dump.sql`,
    "--",
    "sh",
    "-c",
    "seq 20000; exit 1",
  ]);
  assert.notEqual(died.status, 0);
}

function job(t, store) {
  const [scratch, root] = [directory(t), path.join(directory(t), "job")];
  writeJob(root, scratch, store);
  return root;
}

const named = (root, ending) =>
  filesBelow(root)
    .filter((name) => name.endsWith(ending))
    .map((name) => path.join(root, name));
const edit = (file, change) => fs.writeFileSync(file, change(fs.readFileSync(file)));
const flip = (file) =>
  edit(file, (bytes) => bytes.map((byte, at) => byte ^ (at === bytes.length >> 1)));

function later(bytes) {
  bytes[4] = 9;
  bytes.writeUInt32LE(crc32(bytes.subarray(0, -4)), bytes.length - 4);
  return bytes;
}

/** The command names objects from the filesystem's root, and the page from the folder. */
function commandsReport(root, exits) {
  const { root: base, ...report } = JSON.parse(
    onceward(["verify", root, "--json", "--details"], { exits }),
  );
  return JSON.parse(JSON.stringify(report).replaceAll(`"${path.relative(base, root)}/`, '"'));
}

/** The command puts command lines in place of a remedy, and the page shows its own. */
function withoutRemedies({ findings, ...rest }) {
  const bare = (finding) =>
    finding.impact ? finding : { ...finding, remedy: undefined, commands: undefined };
  return { ...rest, findings: findings.map(bare) };
}

async function assertAgrees(validator, root, exits) {
  const { verify } = await validator.report();
  assert.deepEqual(withoutRemedies(verify), withoutRemedies(commandsReport(root, exits)));
}

/** Pastes a command of the page's into a shell, and then the first that it offers in turn, if it asks. */
async function follow(validator, cwd, { selector = "#findings", nth = 0, env = {} } = {}) {
  const shell = (line) =>
    run("bash", ["-c", `onceward() { "$ONCEWARD_BIN" "$@"; }; ${line}`], {
      cwd,
      env: { ...process.env, ...env },
    });
  let ran = shell(await validator.page.locator(`${selector} .command code`).nth(nth).textContent());
  if (ran.status === 8) ran = shell(/, run: (.*)/.exec(ran.stdout)[1]);
  assert.equal(ran.status, 0, ran.stdout + ran.stderr);
}

const CASES = {
  "nothing wrong": [() => {}, /^Recoverable from checkpoint 3-1$/, []],
  "a flipped bit in the newest blob": [
    (root) => flip(named(root, ".blob").at(-1)),
    /^Recoverable from checkpoint 2-1, after a rollback$/,
    ["wrong-checksum"],
    "offset=2",
  ],
  "a torn manifest": [
    (root) => edit(named(root, ".manifest").at(-1), (bytes) => bytes.subarray(0, 30)),
    /after a rollback$/,
    ["wrong-length"],
    "offset=3",
  ],
  "no blobs": [
    (root) => named(root, ".blob").forEach((blob) => fs.rmSync(blob)),
    /^Not recoverable/,
    Array(4).fill("missing"),
    "",
  ],
  "a cut stream": [
    (root) => fs.truncateSync(named(root, ".segment")[0], 5000),
    /^1 unfinished file cannot be resumed/,
    ["wrong-length"],
    "offset=3",
  ],
  "a later format": [
    (root) => edit(named(root, ".manifest").at(-1), later),
    /later version/,
    ["later-version"],
  ],
};

for (const [name, [damage, verdict, codes, expected]] of Object.entries(CASES)) {
  test(`with ${name}, the page reports what the command does`, async (t) => {
    const [root, validator] = [job(t), await Validator.open(t, browser)];
    damage(root);
    const title = await validator.pick(root);
    await validator.screenshot(name);
    assert.match(title, verdict);
    const { verify } = await validator.report();
    assert.deepEqual(
      verify.findings.map((finding) => finding.code),
      codes,
    );
    await assertAgrees(validator, root, codes.length ? 5 : 0);
    assert.equal(await validator.page.locator("#findings h3").count(), codes.length);

    if (codes.length === 0 || codes[0] === "later-version") return;
    await follow(validator, path.dirname(root));
    assert.deepEqual(commandsReport(root, 0).findings, []);
    const state = onceward(["checkpoint", "load", `${root}/state`], { exits: expected ? 0 : 2 });
    assert.equal(state, expected);
  });
}

function sample(t, name) {
  const root = path.join(directory(t), "job");
  fs.cpSync(new URL(`../../../tests/snapshots/${name}`, import.meta.url), root, {
    recursive: true,
  });
  return root;
}

const having = (root, part) => named(root, "").filter((name) => name.includes(part));

const SNAPSHOTS = [
  ["flink-2.3", () => {}, "chk-3: will restore"],
  [
    "flink-2.3",
    (root) => having(root, "/shared/").forEach((name) => fs.rmSync(name)),
    "chk-3: will not restore",
  ],
  [
    "flink-1.20-merged",
    (root) => fs.truncateSync(named(root, "_metadata")[0], 500),
    "chk-3: will not restore",
  ],
  ["flink-2.3-plugin", (root) => named(root, ".segment").forEach(flip), "chk-2: will not restore"],
  ["flink-2.3-s3-native", () => {}, "chk-3: will restore, and lose or repeat data in silence"],
  [
    "seatunnel-2.3.8",
    (root) => fs.truncateSync(named(root, "-3.ser")[0]),
    "1798910354932-665-1-3.ser: will not restore",
  ],
];

test("the page finds in the engines' snapshots what the command does", async (t) => {
  const validator = await Validator.open(t, browser);
  for (const [name, damage, title] of SNAPSHOTS) {
    const root = sample(t, name);
    damage(root);
    assert.equal(await validator.pick(root), title);
    const { findings, jobs } = (await validator.report()).verify;
    const commands = commandsReport(root, findings.length ? 5 : 0);
    assert.deepEqual(findings, commands.findings);
    const outlooks = (all) => all.flatMap((job) => job.snapshots.map((each) => each.outlook));
    assert.deepEqual(outlooks(jobs), outlooks(commands.jobs));
  }

  const checkpoint = path.dirname(named(sample(t, "flink-2.3"), "chk-3/_metadata")[0]);
  assert.match(await validator.pick(checkpoint), /^chk-3: nothing is wrong, but not all could/);
});

test("an operator's name stays text on the page", async (t) => {
  const [root, validator] = [sample(t, "flink-2.3"), await Validator.open(t, browser)];
  edit(named(root, "chk-3/_metadata")[0], (bytes) =>
    Buffer.from(bytes.toString("latin1").replace("remember", "<img a>\x07"), "latin1"),
  );
  having(root, "/shared/").forEach((name) => fs.rmSync(name));
  await validator.pick(root);
  assert.equal(await validator.page.locator("#result img").count(), 0);
  assert.ok((await validator.page.textContent("#findings")).includes("<img a>\\u{7}"));
});

test("a client follows a snapshot to files beyond its root", async (t) => {
  const root = sample(t, "flink-2.3");
  const [pending] = having(root, "-5.inprogress.");
  fs.rmSync(pending);
  const { findings } = await connect(t, path.join(root, "checkpoints")).verify();
  assert.deepEqual(
    findings.map((finding) => finding.object),
    [pending],
  );
});

const testOfDrops = IS_FIREFOX ? () => {} : test;

testOfDrops("a dropped folder is checked as a chosen one is, and a lone file is not", async (t) => {
  const [root, validator] = [job(t), await Validator.open(t, browser)];
  flip(named(root, ".segment")[0]);
  assert.match(await validator.drop(root), /cannot be resumed/);
  await assertAgrees(validator, root, 5);
  assert.equal(await validator.drop(named(root, ".blob")[0]), "Drop one folder");
});

test("a local copy of an S3 prefix is checked", async (t) => {
  const [store, root, validator] = [
    s3Store(),
    path.join(directory(t), "copy"),
    await Validator.open(t, browser),
  ];
  writeJob(store.location.slice(0, -1), directory(t));
  assert.equal(run("rclone", ["copy", store.location.replace("s3://", "test:"), root]).status, 0);
  assert.match(await validator.pick(root), /^Recoverable from checkpoint 3/);
  assert.equal((await validator.report()).verify.streams_checked, 1);
  flip(named(root, ".piece")[0]);
  assert.match(await validator.pick(root), /cannot be resumed/);
  await assertAgrees(validator, root, 5);
});

test("a sound job that would not start gets no clean verdict", async (t) => {
  const [root, validator] = [directory(t), await Validator.open(t, browser)];
  const client = connect(t, root);
  const job = await client.checkpoints("state").takeOver();
  const file = await (await written(job, "file", "ours")).seal();
  fs.writeFileSync(path.join(root, "file"), "theirs");
  await assert.rejects(job.save("", { files: [file] }));
  assert.match(await validator.pick(root), /another file is out of the way/);
  await assertAgrees(validator, root, 5);
  [path.join(root, "file"), ...named(root, ".segment")].forEach((name) => fs.rmSync(name));
  assert.match(await validator.pick(root), /may not start/);
  await client
    .checkpoints("state")
    .takeOver({ assumePublished: true })
    .then((job) => job.finish());
  await (await client.sink("out", { restore: 0 })).prepare(1, "");
  await validator.pick(root);
  assert.match(await validator.page.textContent("#verdict"), /prepared checkpoints/);
});

test("an empty or unrelated folder gets a plain message", async (t) => {
  const [root, validator] = [directory(t), await Validator.open(t, browser)];
  assert.equal(
    await (IS_FIREFOX ? validator.pick(root) : validator.drop(root)),
    "This folder is empty",
  );
  fs.writeFileSync(path.join(root, "holiday.jpg"), "not ours");
  assert.equal(await validator.pick(root), "Nothing of onceward's is here");
});

test("a pasted handle is read, and checked against the folder", async (t) => {
  const [root, validator] = [directory(t), await Validator.open(t, browser)];
  const handle = Buffer.from(
    await (await written(connect(t, root), "out/file", "bytes")).persist(),
  );
  const hex = handle.toString("hex");
  for (const [text, title] of [
    [hex.slice(0, 61), "The handle is cut short"],
    [later(Buffer.from(handle)).toString("hex"), "Written by a later version of onceward"],
    [`${hex.slice(0, -1)}${hex.endsWith("0") ? 1 : 0}`, "The handle is damaged"],
    ["what is this?", "This is not a handle"],
    [`\ufeff"${hex.toUpperCase().replace(/.{64}/g, "$&\r\n")}"`, "The handle is sound"],
  ]) {
    assert.equal(await validator.paste(text), title);
  }
  flip(named(root, ".segment")[0]);
  // The last handle is still in its box.
  assert.match(await validator.pick(root), /cannot be resumed/);
  if (!IS_FIREFOX) assert.match(await validator.drop(root), /cannot be resumed/);
  await validator.page.fill("#handle", "");
  assert.match(await validator.pick(root), /no record to check them by/);
  assert.match(await validator.paste(hex), /cannot be resumed/);
});

test("the remedy for one stream's unreadable record spares the others", async (t) => {
  const [root, validator] = [job(t), await Validator.open(t, browser)];
  const [record] = named(root, ".resume");
  for (const name of ["out/other", "out/below/other"]) {
    onceward(["write", `${root}/${name}`, "--", "sh", "-c", "echo sound; exit 1"], { exits: 2 });
  }
  flip(record);
  await validator.pick(root);
  await follow(validator, path.dirname(root));
  assert.deepEqual([fs.existsSync(record), named(root, ".segment").length], [false, 2]);
  assert.deepEqual(commandsReport(root, 0).findings, []);
});

test("a sink whose open file's name is taken is neither sound nor published", async (t) => {
  const [root, validator] = [directory(t), await Validator.open(t, browser)];
  const sink = await connect(t, root).sink("out");
  await sink.write("record\n");
  await sink.checkpoint("1");
  fs.writeFileSync(path.join(root, "out", `part-${"1".padStart(20, "0")}`), "a stranger's");
  assert.match(await validator.pick(root), /another file is out of the way/);
  fs.rmSync(named(root, ".segment")[0]);
  assert.match(await validator.pick(root), /^Not recoverable/);
});

/** Ships `app.log` beside `cwd`, and leaves its one file open. */
function leaveOpen(cwd, out, flags = "") {
  fs.writeFileSync(path.join(cwd, "app.log"), "first\nsecond\n");
  const script = `"$ONCEWARD_BIN" sink app.log "$0" --follow --checkpoint-every 10ms --log json ${flags} 2>log &
    until grep -q '"records":2' log; do sleep 0.02; done; kill $!; wait $!`;
  assert.equal(run("bash", ["-c", script, out], { cwd, timeout: 60_000 }).status, 0);
}

const shipped = (out) =>
  filesBelow(out)
    .filter((name) => name.startsWith("part-"))
    .map((name) => fs.readFileSync(path.join(out, name), "utf8"));

test("a sink's damaged file is one finding, and is shipped again from the home directory", async (t) => {
  const [home, validator] = [directory(t), await Validator.open(t, browser)];
  const out = path.join(home, "my logs");
  leaveOpen(home, out);
  flip(named(out, ".segment")[0]);
  assert.equal(await validator.pick(out), "Not recoverable without a repair");
  assert.equal(await validator.page.locator("#findings h3").count(), 1);
  await validator.page.fill("#location", " ~/my logs/");
  await follow(validator, directory(t), { env: { HOME: home } });
  onceward(["sink", "app.log", out], { cwd: home });
  assert.deepEqual(shipped(out), ["first\nsecond\n"]);

  assert.match(await validator.pick(out), /^Recoverable from/);
  assert.doesNotMatch(await validator.page.textContent("#result"), /Unfinished files/);
});

test("a sink's state and output are checked together, in either order", async (t) => {
  const [cwd, validator] = [directory(t), await Validator.open(t, browser)];
  const [out, kept] = [path.join(cwd, "out"), path.join(cwd, "kept")];
  leaveOpen(cwd, out, "--state kept");
  assert.match(await validator.pick(out), /keeps its state elsewhere/);
  assert.match(await validator.pick(kept, "#other-folder"), /^Recoverable from/);
  assert.match(await validator.pick(kept), /its output is elsewhere/);
  flip(named(out, ".segment")[0]);
  assert.equal(await validator.pick(out, "#other-folder"), "Not recoverable without a repair");
  await validator.screenshot("two folders");
  await follow(validator, cwd);
  onceward(["sink", "app.log", out, "--state", kept], { cwd });
  assert.deepEqual(shipped(out), ["first\nsecond\n"]);
});

test("the commands for a taken name, for litter and for a lost state lead to a sink that works", async (t) => {
  const [cwd, validator] = [directory(t), await Validator.open(t, browser)];
  const out = path.join(cwd, "out");
  leaveOpen(cwd, out);
  fs.writeFileSync(path.join(out, `part-${"1".padStart(20, "0")}`), "theirs");
  const litter = `${named(out, ".manifest")[0]}.0123456789abcdef.tmp`;
  fs.writeFileSync(litter, "");
  fs.writeFileSync(path.join(out, ".onceward-sink/manifests/notes.txt"), "not ours");
  assert.match(await validator.pick(out), /out of the way/);
  assert.match(await validator.page.textContent("#result"), /manifests\/notes\.txt/);
  await follow(validator, cwd);
  await follow(validator, cwd, { selector: "#result", nth: -1 });
  assert.ok(!fs.existsSync(litter));
  onceward(["sink", "app.log", out], { cwd });

  fs.rmSync(path.join(out, ".onceward-sink"), { recursive: true });
  assert.equal(await validator.pick(out), "A sink's files are here, and its state is not");
  await follow(validator, cwd, { selector: "#result" });
  onceward(["sink", "app.log", out], { cwd });
  assert.deepEqual(shipped(out), ["first\nsecond\n", "theirs", "first\nsecond\n"]);
});

test("a sink on S3 is repaired by the command that its local copy gets", async (t) => {
  const [cwd, url, validator] = [
    directory(t),
    s3Store().location,
    await Validator.open(t, browser),
  ];
  const [copy, remote] = [path.join(cwd, "copy"), url.replace("s3://", "test:")];
  leaveOpen(cwd, url);
  assert.equal(run("rclone", ["copy", remote, copy]).status, 0);
  assert.match(await validator.pick(copy), /^Recoverable from/);
  flip(named(copy, ".piece")[0]);
  assert.equal(run("rclone", ["copy", "--ignore-times", copy, remote]).status, 0);
  assert.equal(await validator.pick(copy), "Not recoverable without a repair");
  await validator.page.fill("#location", url);
  await follow(validator, cwd);
  onceward(["sink", "app.log", url], { cwd });
  assert.equal(run("rclone", ["cat", remote, "--include", "/part-*"]).stdout, "first\nsecond\n");
});

test("a savepoint gets a savepoint's verdict", async (t) => {
  const [root, validator] = [job(t), await Validator.open(t, browser)];
  onceward(["checkpoint", "savepoint", `${root}/state`, `${root}/kept`]);
  assert.equal(await validator.pick(`${root}/kept`), "The savepoint is sound");
  flip(named(`${root}/kept`, ".blob")[0]);
  assert.equal(await validator.pick(`${root}/kept`), "The savepoint is damaged");
  assert.equal(await validator.page.locator("#findings .command").count(), 0);
});

test("a handle of another folder is not called damaged, and the folder can be cleared", async (t) => {
  const [root, validator] = [job(t), await Validator.open(t, browser)];
  const handle = await (await written(connect(t, directory(t)), "file", "bytes")).persist();
  const hex = Buffer.from(handle).toString("hex");
  await validator.pick(root);
  assert.equal(await validator.paste(hex), "The handle's bytes are not in this folder");
  await validator.page.click("#clear");
  assert.equal(await validator.paste(hex), "The handle is sound");
});

test("on a phone, rows differ, focus goes on after more are shown, and nothing touches or breaks", async (t) => {
  const root = directory(t);
  const validator = await Validator.open(t, browser, { viewport: { width: 360, height: 740 } });
  for (let number = 10; number < 22; number++) {
    const client = connect(t, path.join(root, `sink-${number}`));
    const sink = await client.sink("");
    await sink.write("record\n");
    await sink.checkpoint("1");
    await client.close();
  }
  flip(named(root, ".segment")[0]);
  await validator.pick(root);
  const { page } = validator;
  const section = page.locator("section", { hasText: "Unfinished files" });
  await section.getByText("Show more").click();
  const rows = await section.locator("ul.stack > li").allTextContents();
  assert.equal(new Set(rows).size, 12);
  assert.equal(await page.evaluate(() => document.activeElement.textContent), rows[10]);

  const boxes = await page.$$eval("#input button", (all) =>
    all.map((each) => each.getBoundingClientRect().toJSON()).filter((box) => box.width),
  );
  const isApart = (a, b) => a.right + 4 <= b.left || a.bottom + 4 <= b.top;
  for (const [at, a] of boxes.entries())
    for (const b of boxes.slice(at + 1)) assert.ok(isApart(a, b) || isApart(b, a));
  for (let length = 1; length < 30; length++) {
    await page.fill("#location", "x".repeat(length));
    const lines = await page.$eval(
      ".command code",
      (code) => code.lastElementChild.getClientRects().length,
    );
    assert.equal(lines, 1);
  }
});

test("a name stays text on the page, and one word in the command", async (t) => {
  const name = "<img src=x onerror=alert(1)> '$(touch hit)'";
  const [root, validator] = [job(t, name), await Validator.open(t, browser)];
  flip(named(root, ".blob").at(-1));
  await validator.pick(root);
  assert.equal(await validator.page.locator("#result img").count(), 0);
  assert.ok((await validator.page.textContent("#findings")).includes(name));
  await follow(validator, path.dirname(root), { nth: 1 });
  assert.deepEqual(fs.readdirSync(path.dirname(root)), ["job"]);
  assert.equal(onceward(["checkpoint", "load", path.join(root, name)]), "offset=2");
});

test("the policy stops a request that the page might try", async (t) => {
  const { page, surprises } = await Validator.open(t, browser);
  const broken = await page.evaluate(() => {
    fetch("data:,").catch(() => {});
    return new Promise((resolve) =>
      addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective)),
    );
  });
  assert.equal(broken, "connect-src");
  while (!surprises.length) await page.waitForTimeout(20);
  assert.match(surprises.splice(0).join(), /Content.Security.Policy/);
});

for (const [name, options] of Object.entries({
  light: { colorScheme: "light" },
  phone: { colorScheme: "dark", viewport: { width: 360, height: 740 } },
})) {
  test(`the samples open by keyboard, and fit the screen: ${name}`, async (t) => {
    const validator = await Validator.open(t, browser, options);
    const { page } = validator;
    const press = (...keys) =>
      validator.after(async () => {
        for (const key of keys) await page.keyboard.press(key);
      });
    await validator.screenshot(`${name} start`);
    assert.match(await press("Tab", "Tab", "Enter"), /^Recoverable from checkpoint 4-1$/);
    assert.equal(await page.evaluate(() => document.activeElement.tagName), "H2");
    await validator.screenshot(`${name} healthy`);
    await page.focus("[data-sample=healthy]");
    assert.match(await press("Tab", "Enter"), /after a rollback$/);
    await validator.screenshot(`${name} damaged`);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    await page.focus("[data-sample=damaged]");
    assert.match(await press("Tab", "Enter"), /^chk-3: will restore, and lose/);
    assert.match(await page.textContent("#unreferenced"), /keeps it alive/);
    await validator.screenshot(`${name} flink`);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  });
}

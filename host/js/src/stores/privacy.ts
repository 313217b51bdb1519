/**
 * The permissions of staged files and of our directories, by the same rules as in the Rust host.
 *
 * Node cannot reach an ACL, so `ls` tells whether there is one, `cp` copies it, and `setfacl` makes one.
 */

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { StoreError } from "../store.js";
import { opened, sync, temporaryName, unless } from "./system.js";

/** What a filesystem answers that has no owners or modes, or will not let us set them. */
const REFUSALS = ["EPERM", "EINVAL", "ENOTSUP", "ENOSYS"];
const SET_GROUP = 0o2000;
/** The directories that all who may write beside them may need. */
const SHARED = /^\.onceward(-receipts|-shard-[0-9a-f]{2})?$/;

const succeeds = (change: () => void) => !!unless(REFUSALS, () => [change()]);

/** The mode without what its group has, or lacks, beyond everyone else. */
function withoutGroup(mode: number): number {
  const common = mode & (mode >> 3) & 0o7;
  return (mode & ~0o77) | (common << 3) | common;
}

/** Whether any of them has one, or may have. */
function hasAcl(...files: string[]): boolean {
  const listed = spawnSync("ls", ["-ld", "--", ...files], { encoding: "utf8" });
  return listed.status !== 0 || /^.{10}\+/m.test(listed.stdout);
}

/** Gives `directory` the rights of `model`, whose owner and group get entries by their ids. */
function shareLike(directory: string, model: string, { uid, gid }: fs.Stats): void {
  const listed = spawnSync("getfacl", ["-acn", "--", model], { encoding: "utf8" });
  if (listed.status !== 0) return;
  const entries = listed.stdout
    .replace(/^(.*:)...\s+#effective:/gm, "$1")
    .replace(/^mask:.*/m, "")
    .replace(/^user::/m, `user::rwx\nuser:${uid}:`)
    .replace(/^group::/m, `group::---\ngroup:${gid}:`);
  spawnSync("setfacl", ["--set-file=-", "--", directory], { input: entries });
}

function copyAcl(from: string, to: string): boolean {
  const flags = ["--attributes-only", "--preserve=mode", "--"];
  return spawnSync("cp", [...flags, from, to], { stdio: "ignore" }).status === 0;
}

/** The highest directory above `file` that not everyone may enter, unless it is above `other` too. */
function closedDirectory(file: string, other: string): fs.Stats | undefined {
  let closed;
  for (let above = path.dirname(file); !other.startsWith(path.join(above, "/"));) {
    const found = fs.statSync(above, { throwIfNoEntry: false });
    if (found && !(found.mode & 0o001)) closed = found;
    above = path.dirname(above);
  }
  return closed;
}

/**
 * Makes the empty file that is open as `descriptor` no more open than `like` is or would be.
 *
 * If that takes a change, it gives a new file under the same name: someone may have opened this one.
 */
export function restrict(
  descriptor: number,
  file: string,
  like: string,
  mode: number,
): number | undefined {
  const [staging, home] = [path.dirname(file), nearestDirectory(like)];
  if (inheritsAlike(staging, home)) return narrow(descriptor, file, like, staging);
  const moved = unless(["EACCES"], () => remake(file, home, mode));
  // Another user may be the one to publish it.
  if (moved === undefined) return remake(file, staging, mode & 0o700);
  const narrower = narrow(moved, file, like, home);
  if (narrower !== undefined) fs.closeSync(moved);
  return narrower ?? moved;
}

function nearestDirectory(file: string): string {
  const directory = path.dirname(file);
  return fs.existsSync(directory) ? directory : nearestDirectory(directory);
}

/** The pairs of directories in which no ACL was found. Each look costs a process. */
const plainPairs = new Set<string>();

/** Whether a new file is sure to get the same group and ACL in both directories. */
function inheritsAlike(staging: string, home: string): boolean {
  const unsharded = staging.replace(/\/\.onceward-shard-[0-9a-f]{2}$/, "");
  if (unsharded === home || unsharded === path.join(home, ".onceward")) return true;
  const [first, second] = [staging, home].map((directory) => {
    const { mode, gid } = fs.statSync(directory);
    return mode & SET_GROUP ? gid : undefined;
  });
  if (first !== second) return false;
  const pair = `${staging}\0${home}`;
  if (plainPairs.has(pair)) return true;
  if (hasAcl(staging, home)) return false;
  if (plainPairs.size >= 1000) plainPairs.clear();
  plainPairs.add(pair);
  return true;
}

/** Replaces the empty file with one that is made in `birthplace`, and so has that directory's group and ACL. */
function remake(file: string, birthplace: string, mode: number): number {
  if (birthplace === path.dirname(file)) {
    fs.unlinkSync(file);
    return fs.openSync(file, "wx", mode);
  }
  const temporary = temporaryName(path.join(birthplace, ".onceward"));
  const descriptor = fs.openSync(temporary, "wx", mode);
  try {
    fs.renameSync(temporary, file);
  } catch (error) {
    fs.closeSync(descriptor);
    fs.unlinkSync(temporary);
    throw error;
  }
  return descriptor;
}

/** Takes away what the file `like`, or a directory above it, denies. */
function narrow(
  descriptor: number,
  file: string,
  like: string,
  birthplace: string,
): number | undefined {
  const own = fs.fstatSync(descriptor);
  const model = fs.lstatSync(like, { throwIfNoEntry: false });
  let mode = own.mode & 0o777;
  let group = own.gid;
  if (model?.isFile()) {
    const isSibling = path.dirname(like) === path.dirname(file) && model.gid === own.gid;
    const allowed = isSibling ? model.mode : hasAcl(like) ? 0 : withoutGroup(model.mode);
    mode &= allowed | 0o700;
  }
  // Those who may enter the directory keep what everyone had.
  const closed = mode & 0o077 ? closedDirectory(like, file) : undefined;
  if (closed) {
    const shared = closed.gid === own.gid ? mode & 0o070 : (mode & 0o007) << 3;
    mode = (mode & 0o700) | (closed.mode & 0o010 ? shared : 0);
    group = closed.gid;
  }
  if (mode === (own.mode & 0o777) && group === own.gid) return undefined;
  const narrower = remake(file, birthplace, mode & 0o700);
  const hasGroup = succeeds(() => fs.fchownSync(narrower, -1, group));
  succeeds(() => fs.fchmodSync(narrower, hasGroup ? mode : withoutGroup(mode)));
  if (closed) succeeds(() => fs.fchownSync(narrower, closed.uid, -1));
  return narrower;
}

/**
 * Gives `file` the owner, group, ACL and mode of `old`, as far as we may. Without the group or the ACL,
 * others keep only what all of them had. The result says so, if anyone loses by it.
 */
export function inherit(file: string, old: string): string | undefined {
  const before = fs.lstatSync(old);
  const hadAcl = hasAcl(old);
  const setMode = (mode: number) => succeeds(() => fs.chmodSync(file, mode | 0o400));
  // So that no step between gives anyone more than the last.
  setMode(0o600);
  const hasGroup =
    fs.lstatSync(file).gid === before.gid || succeeds(() => fs.chownSync(file, -1, before.gid));
  const needsCopy = hadAcl || hasAcl(file);
  const isKept = hasGroup && (!needsCopy || copyAcl(old, file));
  const wanted = before.mode & 0o777;
  const mode = isKept ? wanted : hadAcl ? wanted & 0o700 : withoutGroup(wanted);
  setMode(mode);
  succeeds(() => fs.chownSync(file, before.uid, -1));
  if (fs.lstatSync(file).mode & ~mode & 0o077) {
    const cause = "the staged file is another user's, and more open than the one that it replaces";
    throw new StoreError("denied", cause);
  }
  sync(file);
  if (isKept || (!hadAcl && mode === wanted)) return undefined;
  const change = `its mode is narrowed from ${wanted.toString(8)} to ${mode.toString(8)}`;
  return `${JSON.stringify(old)} cannot keep its ${hasGroup ? "ACL" : "group"}, so ${change}`;
}

/** Makes the directories from below `root` down to `directory`. */
export function createDirectories(root: string, directory: string): void {
  if (directory.length <= root.length || fs.existsSync(directory)) return;
  const parent = path.dirname(directory);
  createDirectories(root, parent);
  const above = fs.statSync(parent);
  const hasOtherWriters = (above.mode & 0o022) !== 0 || above.uid !== process.geteuid?.();
  if (hasOtherWriters && SHARED.test(path.basename(directory))) createLike(directory, above);
  else unless(["EEXIST"], () => fs.mkdirSync(directory));
}

/** As open as the one `above`. It gets its name last, so that no crash leaves a closed one. */
function createLike(directory: string, above: fs.Stats): void {
  const temporary = temporaryName(directory);
  fs.mkdirSync(temporary, 0o700);
  opened(temporary, fs.constants.O_RDONLY, (descriptor) => {
    const hasGroup = succeeds(() => fs.fchownSync(descriptor, -1, above.gid));
    const hasOwner = succeeds(() => fs.fchownSync(descriptor, above.uid, -1));
    const mode = (above.mode & 0o3777) | 0o700;
    const isPlain = !hasAcl(path.dirname(directory));
    // This stays where there are no ACLs.
    succeeds(() => fs.fchmodSync(descriptor, hasGroup && isPlain ? mode : withoutGroup(mode)));
    if (!(hasGroup && hasOwner && isPlain)) shareLike(temporary, path.dirname(directory), above);
  });
  try {
    fs.renameSync(temporary, directory);
  } catch (error) {
    fs.rmdirSync(temporary);
    if (!fs.existsSync(directory)) throw error;
  }
}

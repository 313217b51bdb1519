/**
 * A rename that never replaces. Node has none, so it takes a link and an unlink.
 *
 * A crash between those two leaves the old name, and a consumer may delete the new one. Only the file's
 * change time then shows that it was linked, so a *note* beside it first records that time. The link
 * is made through a *gate*, a symbolic link that the next mover removes to stop this one.
 *
 * The Rust host does the same, with the same names and text.
 */

import fs from "node:fs";
import path from "node:path";
import { StoreError } from "../store.js";
import { refresh } from "./shared.js";
import { changeTime, remove, sync, syncDirectory, temporaryName, unless } from "./system.js";

/** The coarsest clock of a filesystem ticks every two seconds. */
const MOST_WAITS = 2500;

const noteOf = (from: string) => `${from}.0000000000000000.tmp`;
const look = (file: string) => fs.lstatSync(file, { bigint: true });

/** Whether a symbolic link with this name is a gate, and so ours to delete. */
export function isGate(name: string): boolean {
  return /^[^/]*\.(segment|scratch|copy|intent|receipt)\.[0-9a-f]{16}\.tmp$/.test(name);
}

function identity({ ino, mode, uid, gid }: fs.BigIntStats): string {
  return [ino, mode, uid, gid].map((each) => each.toString(16)).join("-");
}

/**
 * Stops a move of `from` that was begun. If it has made its link, this finishes it, and fails as a rename
 * of a file that is gone does.
 */
export function settleEarlier(from: string): void {
  const note = noteOf(from);
  refresh(note);
  const text = unless(["ENOENT"], () => fs.readFileSync(note, "utf8"));
  if (text === undefined) return;
  const [was, wasChanged, gate = "", ...directory] = text.split("\n");
  // A note that is not whole was never acted on.
  if (!directory.length) return remove(note);
  if (isGate(gate)) remove(path.join(path.dirname(from), gate));
  const found = look(from);
  if (changeTime(found) === wasChanged) return remove(note);
  // What changes many files at once, as a copy or `chown -R` does, changes the note too.
  const noted = look(note);
  if (identity(found) !== was || noted.ctimeNs !== noted.mtimeNs) {
    const cause = `its staging was copied or changed since; the object to delete is ${JSON.stringify(note)}`;
    throw new StoreError("changed", cause);
  }
  finish(from, directory.join("\n"));
  throw new StoreError("not-found");
}

export function moveIfFree(from: string, to: string): void {
  const found = look(from);
  const gate = openGate(from, found);
  try {
    linkThrough(gate, from, found, to);
    try {
      finish(from, path.dirname(to));
    } catch {
      // The target is in place, and the note says so to the next mover.
    }
  } finally {
    remove(gate);
  }
}

/** It waits until the filesystem's clock has ticked, so that a link will change the file's time. */
function openGate(from: string, found: fs.BigIntStats): string {
  const gate = temporaryName(from);
  for (let waits = 0; waits < MOST_WAITS; waits++) {
    fs.symlinkSync(".", gate);
    if (look(gate).ctimeNs !== found.ctimeNs) return gate;
    remove(gate);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
  throw new StoreError("unsupported", "the filesystem has no clock");
}

function linkThrough(gate: string, from: string, found: fs.BigIntStats, to: string): void {
  const note = noteOf(from);
  const descriptor = fs.openSync(note, "wx", 0o644);
  const isOurs = () => fs.fstatSync(descriptor).nlink > 0;
  try {
    const fields = [identity(found), changeTime(found), path.basename(gate), path.dirname(to)];
    fs.writeFileSync(descriptor, fields.join("\n"));
    fs.fdatasyncSync(descriptor);
    syncDirectory(path.dirname(from));
    // Another mover may have come, and even gone, since the file was looked at.
    if (!isOurs() || look(from).ctimeNs !== found.ctimeNs) throw new StoreError("exists");
    fs.linkSync(path.join(gate, path.basename(from)), to);
  } catch (error) {
    if (isOurs() && fs.existsSync(gate)) remove(note);
    throw error;
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Makes the link in `directory` durable, and then removes the old name. */
function finish(from: string, directory: string): void {
  // The change time that tells of the link is part of the file, not of a directory.
  unless(["ENOENT"], () => sync(from));
  unless(["ENOENT"], () => syncDirectory(directory));

  remove(from);
  // A power cut must not bring the old name back without its note.
  syncDirectory(path.dirname(from));
  remove(noteOf(from));
}

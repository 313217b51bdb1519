/** Paths and URLs, as the command line takes them. `tests/scenarios.json` holds both to the same answers. */

import fs from "node:fs";
import path from "node:path";
import { invalid, notAFile } from "./errors.js";
import { text } from "./values.js";

/** A path, `file:///path` or `s3://bucket/key`. */
export type Url = string | URL;

/** @internal On a disk there is no bucket, and the key is an absolute path. */
export interface Location {
  bucket?: string;
  key: string;
}

function decode(escaped: string): string {
  try {
    return escaped.replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent);
  } catch {
    throw invalid("the URL is not UTF-8", escaped);
  }
}

/** @internal A key is taken as typed, with no percent-decoding, as other S3 tools take it. */
export function parse(url: Url): Location {
  const typed = text(url instanceof URL ? url.href : url, "a location");
  if (!typed) throw invalid("a location is empty");
  if (typed === "-") throw invalid("`-` is not a location", typed);
  const [, scheme, rest = ""] = /^([a-z0-9]+):\/\/(.*)$/is.exec(typed) ?? [];

  switch (scheme?.toLowerCase()) {
    case undefined:
      // Not `resolve`, which would take a `..` before the link in front of it.
      return { key: path.isAbsolute(typed) ? typed : `${process.cwd()}/${typed}` };
    case "file": {
      const key = rest.replace(/^localhost/, "");
      if (key.startsWith("/")) return { key: decode(key) };
      throw invalid("a file URL has three slashes, as in file:///data/report.csv", typed);
    }
    case "s3": {
      const [bucket = "", ...parts] = rest.split("/");
      // A `URL` has escaped what its maker typed.
      const key = url instanceof URL ? decode(parts.join("/")) : parts.join("/");
      if (!bucket.includes("@")) return { bucket, key };
      throw invalid("the S3 URL holds a user name or password, which belong in the credentials");
    }
    default:
      // Only the scheme is shown: the rest may hold a password or a signature.
      throw invalid("a location is a path, file:// or s3://", `${scheme}://`);
  }
}

/** @internal */
export function format({ bucket, key }: Location): string {
  return bucket === undefined ? key : `s3://${bucket}/${key}`;
}

function isDirectory({ bucket, key }: Location): boolean {
  if (bucket !== undefined) return key === "" || key.endsWith("/");
  if (/\/\.{0,2}$/.test(key)) return true;
  try {
    return fs.statSync(key).isDirectory();
  } catch {
    // The store meets the same fault, and says what it is.
    return false;
  }
}

/** @internal The nearest root, and the name below it: the bucket, a directory itself, or a file's parent. */
export function split(location: Location): [Location, string] {
  const { bucket, key } = location;
  if (bucket !== undefined) return [{ bucket, key: "" }, key.replace(/\/$/, "")];
  if (isDirectory(location)) return [location, ""];
  return [{ key: path.dirname(key) }, path.basename(key)];
}

/** @internal */
export function checkFile(location: Location): Location {
  if (isDirectory(location)) throw notAFile(format(location));
  return location;
}

/** @internal The root from which a file has the name `target`, as in its handle. */
export function rootFor(file: Location, target: string): Location {
  const key = file.bucket === undefined ? file.key.replace(/\/(\.?\/)+/g, "/") : file.key;
  if (key !== target && !key.endsWith(`/${target}`)) {
    throw invalid(`the handle is of another file, ${JSON.stringify(target)}`, format(file));
  }
  return { ...file, key: key.slice(0, -target.length) };
}

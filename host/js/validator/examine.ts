/** Asking the component about a folder or a handle. */

import { Client } from "../src/client.js";
import type { GcReport, HandleSummary, Status, Verification } from "../src/reports.js";
import { FilesStore } from "../src/stores/files.js";
import { webPort } from "../src/web-port.js";
import type { Folder } from "./folders.js";

/** The worker's source, which the build puts in. */
declare const WORKER: string;

const workerUrl = URL.createObjectURL(new Blob([WORKER], { type: "text/javascript" }));

/** What the page shows, and offers as a download. `verify` is what `onceward verify --json --details` prints. */
export interface Report {
  folder: string;
  files: number;
  handle?: HandleSummary;
  verify: Verification;
  status: Status;
  gc: GcReport;
}

export async function examine(
  folder: Folder,
  handle: Uint8Array | undefined,
  signal: AbortSignal,
  onRead: (bytes: number) => void,
): Promise<Report> {
  const client = new Client(new FilesStore(folder.files, onRead), {
    spawn: () => webPort(new Worker(workerUrl)),
  });
  signal.addEventListener("abort", () => void client.close());
  // Only the folder's own name is known, and that may be a checkpoint's or a job's.
  const root = folder.name.replaceAll(":", "_");
  try {
    return {
      folder: folder.name,
      files: folder.files.length,
      handle: handle && (await client.describe(handle)),
      verify: await client.verify("", {
        root,
        details: true,
        handle: folder.files.length ? handle : undefined,
      }),
      status: await client.status(),
      gc: await client.gc("", { root, dryRun: true }),
    };
  } finally {
    await client.close();
  }
}

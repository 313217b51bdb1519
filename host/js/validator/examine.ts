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
  /** That of a sink's state, if it was chosen apart. */
  stateFolder?: string;
  /** The names that the two folders have in the report. One that is alone has none. */
  location: string;
  state?: string;
  files: number;
  handle?: HandleSummary;
  verify: Verification;
  status: Status;
  gc: GcReport;
}

function hasStateOfSink({ files }: Folder): boolean {
  return files.some(([name]) => /(^|\/)\.onceward-sink[^/]*\/manifests\//.test(name));
}

type Layout = Pick<Report, "folder" | "stateFolder" | "location" | "state"> & Pick<Folder, "files">;

/** Two folders lie side by side in one store. They may have been chosen in either order. */
function layOut([first, second]: Folder[]): Layout {
  if (!first || !second)
    return { folder: first?.name ?? "", location: "", files: first?.files ?? [] };
  const isSwapped = hasStateOfSink(first) && !hasStateOfSink(second);
  const output = isSwapped ? second : first;
  const state = isSwapped ? first : second;
  const below = (top: string, { files }: Folder) =>
    files.map(([name, file]): [string, File] => [`${top}/${name}`, file]);
  return {
    folder: output.name,
    stateFolder: state.name,
    location: "output",
    state: "state",
    files: [...below("output", output), ...below("state", state)],
  };
}

export async function examine(
  folders: Folder[],
  handle: Uint8Array | undefined,
  signal: AbortSignal,
  onRead: (bytes: number) => void,
): Promise<Report> {
  const { files, ...names } = layOut(folders);
  const client = new Client(new FilesStore(files, onRead), {
    spawn: () => webPort(new Worker(workerUrl)),
  });
  signal.addEventListener("abort", () => void client.close());
  // Only the folder's own name is known, and that may be a checkpoint's or a job's.
  const root = names.folder.replaceAll(":", "_");
  try {
    return {
      ...names,
      files: files.length,
      handle: handle && (await client.describe(handle)),
      verify: await client.verify(names.location, {
        root,
        state: names.state,
        details: true,
        handle: files.length ? handle : undefined,
      }),
      status: await client.status(),
      gc: await client.gc("", { root, dryRun: true }),
    };
  } finally {
    await client.close();
  }
}

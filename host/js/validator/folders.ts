/** The files of a folder that was picked or dropped. */

export interface Folder {
  name: string;
  isSample?: boolean;
  /** By their names from the folder. */
  files: [string, File][];
}

export function picked(list: FileList): Folder {
  const files = [...list].map((file): [string, File] => [
    file.webkitRelativePath.replace(/^[^/]*\//, ""),
    file,
  ]);
  return { name: list[0]?.webkitRelativePath.split("/")[0] ?? "", files };
}

type Found = (name: string, file: File) => void;

interface DirectoryHandle extends FileSystemHandle {
  values(): AsyncIterable<FileSystemFileHandle | DirectoryHandle>;
}

async function walkHandle(directory: DirectoryHandle, lead: string, found: Found): Promise<void> {
  for await (const entry of directory.values()) {
    if ("getFile" in entry) found(lead + entry.name, await entry.getFile());
    else await walkHandle(entry, `${lead}${entry.name}/`, found);
  }
}

async function walkEntry(
  directory: FileSystemDirectoryEntry,
  lead: string,
  found: Found,
): Promise<void> {
  const reader = directory.createReader();
  const next = () =>
    new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
  for (let entries; (entries = await next()).length;) {
    for (const entry of entries) {
      if (entry.isDirectory)
        await walkEntry(entry as FileSystemDirectoryEntry, `${lead}${entry.name}/`, found);
      else
        found(
          lead + entry.name,
          await new Promise((resolve, reject) =>
            (entry as FileSystemFileEntry).file(resolve, reject),
          ),
        );
    }
  }
}

/** Undefined unless exactly one folder was dropped. It must be called while the drop is dispatched. */
export async function dropped(
  items: DataTransferItemList,
  onCount: (count: number) => void,
): Promise<Folder | undefined> {
  const [item, ...more] = [...items].filter((each) => each.kind === "file");
  const entry = item?.webkitGetAsEntry();
  const handle = (
    item as { getAsFileSystemHandle?: () => Promise<DirectoryHandle | null> } | undefined
  )
    ?.getAsFileSystemHandle?.()
    .catch(() => null);
  if (!entry?.isDirectory || more.length) return undefined;
  const files: [string, File][] = [];
  const found: Found = (name, file) => onCount(files.push([name, file]));
  try {
    await walkEntry(entry as FileSystemDirectoryEntry, "", found);
  } catch (error) {
    // Chromium reads no entries for a page that is itself a file.
    const directory = await handle;
    if (!directory) throw error;
    files.length = 0;
    await walkHandle(directory, "", found);
  }
  return { name: entry.name, files };
}

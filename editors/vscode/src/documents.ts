// Texts that open in an editor without being files, such as the sides of a diff.
import * as vscode from "vscode";

const SCHEME = "pitree";

/** The part of a file system that has no folders, and whose files cannot be moved. */
export class FlatFileSystem {
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  watch = () => new vscode.Disposable(() => {});
  readDirectory = () => [];
  createDirectory = refuse;
  delete = refuse;
  rename = refuse;
}

export class Documents extends FlatFileSystem implements vscode.FileSystemProvider {
  private readonly texts = new Map<string, Uint8Array>();
  private count = 0;

  constructor() {
    super();
    vscode.workspace.registerFileSystemProvider(SCHEME, this, { isReadonly: true });
    // The texts of tabs that the window has restored are gone.
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    void vscode.window.tabGroups.close(tabs.filter((tab) => !tab.isDirty && isOurs(tab)));
    vscode.workspace.onDidCloseTextDocument(
      ({ uri, isClosed }) => isClosed && uri.scheme === SCHEME && this.texts.delete(uri.path),
    );
  }

  add(name: string, text: string): vscode.Uri {
    const path = `/${Date.now()}-${++this.count}/${name}`;
    this.texts.set(path, Buffer.from(text));
    return vscode.Uri.from({ scheme: SCHEME, path });
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: this.readFile(uri).length };
  }

  readFile(uri: vscode.Uri): Uint8Array {
    const bytes = this.texts.get(uri.path);
    if (!bytes) throw vscode.FileSystemError.FileNotFound(uri);
    return bytes;
  }

  writeFile = refuse;
}

function isOurs({ input }: vscode.Tab): boolean {
  if (input instanceof vscode.TabInputTextDiff) return input.original.scheme === SCHEME;
  return input instanceof vscode.TabInputText && input.uri.scheme === SCHEME;
}

export function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

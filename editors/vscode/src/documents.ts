// Texts that open in an editor without being files: the sides of a diff, and a replacement to edit.
import * as vscode from "vscode";

const SCHEME = "pitree";

interface VirtualFile {
  bytes: Uint8Array;
  mtime: number;
  /** Without it the text is read-only. */
  save?: (text: string) => Promise<unknown>;
}

export class Documents implements vscode.FileSystemProvider {
  private readonly texts = new Map<string, VirtualFile>();
  private count = 0;
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;

  constructor() {
    vscode.workspace.registerFileSystemProvider(SCHEME, this);
    // The texts of tabs that the window has restored are gone.
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    void vscode.window.tabGroups.close(tabs.filter((tab) => !tab.isDirty && isOurs(tab)));
    vscode.workspace.onDidCloseTextDocument(
      ({ uri, isClosed }) => isClosed && uri.scheme === SCHEME && this.texts.delete(uri.path),
    );
  }

  add(name: string, text: string, save?: VirtualFile["save"]): vscode.Uri {
    const path = `/${Date.now()}-${++this.count}/${name}`;
    this.texts.set(path, { bytes: Buffer.from(text), mtime: Date.now(), save });
    return vscode.Uri.from({ scheme: SCHEME, path });
  }

  private find(uri: vscode.Uri): VirtualFile {
    const text = this.texts.get(uri.path);
    if (!text) throw vscode.FileSystemError.FileNotFound(uri);
    return text;
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    const { bytes, mtime, save } = this.find(uri);
    return {
      type: vscode.FileType.File,
      ctime: 0,
      mtime,
      size: bytes.length,
      permissions: save ? undefined : vscode.FilePermission.Readonly,
    };
  }

  readFile(uri: vscode.Uri): Uint8Array {
    return this.find(uri).bytes;
  }

  /** If the server refuses, the editor keeps the text as unsaved. */
  async writeFile(uri: vscode.Uri, bytes: Uint8Array): Promise<void> {
    await this.find(uri).save?.(Buffer.from(bytes).toString());
    Object.assign(this.find(uri), { bytes, mtime: Date.now() });
  }

  watch = () => new vscode.Disposable(() => {});
  readDirectory = () => [];
  createDirectory = refuse;
  delete = refuse;
  rename = refuse;
}

function isOurs({ input }: vscode.Tab): boolean {
  if (input instanceof vscode.TabInputTextDiff) return input.original.scheme === SCHEME;
  return input instanceof vscode.TabInputText && input.uri.scheme === SCHEME;
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

// What the texts that open in an editor without being files, such as the sides of a diff, have in common.
import * as vscode from "vscode";

/** The part of a file system that has no folders, and whose files cannot be moved. */
export class FlatFileSystem {
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  watch = () => new vscode.Disposable(() => {});
  readDirectory = () => [];
  createDirectory = refuse;
  delete = refuse;
  rename = refuse;
}

export function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

// The input box for a label. What is typed there is a draft until Enter or Escape.
import * as vscode from "vscode";
import type { DraftKeeper } from "../prompt/drafts";
import type { Session } from "../sessions/session";
import { cancel, setContext } from "../ui/ui";

export class Labels {
  /** Closes the open box and discards its draft. */
  private discard?: () => void;

  constructor(private readonly drafts: DraftKeeper) {}

  async edit(session: Session, entryId: string, label?: string): Promise<void> {
    const { labelDraft } = await session.request("pi/entry", { entryId });
    const save = (text: string) => this.drafts.save(session, { place: "label", entryId, text });
    await session.request("pi/label", { entryId, label: await this.ask(labelDraft ?? label ?? "", save) });
  }

  /** Escape has a command of its own, because a box also closes when the palette or a picker opens. */
  cancel(): void {
    this.discard?.();
  }

  private async ask(value: string, save: (text: string) => void): Promise<string> {
    const box = Object.assign(vscode.window.createInputBox(), { title: "Label", value, ignoreFocusOut: true });
    const discard = () => {
      save("");
      box.hide();
    };
    this.discard = discard;
    setContext("labelling", true);
    const typed = await new Promise<string | undefined>((resolve) => {
      box.onDidChangeValue((text) => {
        if (text !== value) save(text);
        value = text;
      });
      box.onDidAccept(() => resolve(box.value));
      box.onDidHide(() => resolve(undefined));
      box.show();
    });
    box.dispose();
    if (this.discard === discard) {
      this.discard = undefined;
      setContext("labelling", false);
    }
    return typed ?? cancel();
  }
}

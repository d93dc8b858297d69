// Every command, by its name after "pitree.". An argument is a row of a view, or the words after a slash command.
import * as vscode from "vscode";
import { type Attachable, files, problems, selections } from "./prompt/attachments";
import { attemptCommands } from "./attempts/commands";
import type { Blame, BlameLink } from "./files/blame";
import type { Comments } from "./review/comments";
import type { Commits } from "./review/commit";
import type { TakingHunks } from "./files/takingHunks";
import type { ConversationView } from "./conversation/conversationView";
import type { Diffs } from "./files/diffs";
import type { Inline } from "./inline/inline";
import { pickJob } from "./sessions/jobs";
import type { Labels } from "./tree/labels";
import type { Operations } from "./tree/operations";
import { pickEarlierPrompt, pickHit, pickRunning, pickSession } from "./sessions/pickers";
import type { PromptBox } from "./prompt/promptBox";
import { nextWaiting, pickAnswer } from "./sessions/questions";
import type { Replacements } from "./tree/replacements";
import { restart } from "./server/restart";
import { undoRestore, writeAfterAsking } from "./files/restores";
import { explainOutcome, type Review, type ReviewTarget } from "./review/review";
import type { Session } from "./sessions/session";
import type { Sessions } from "./sessions/sessions";
import type { SessionRow } from "./sessions/sessionsView";
import { PinsAndArchive } from "./sessions/pinsAndArchive";
import type { TreeNode, TreeView } from "./tree/treeView";
import { cancel, Failure, input, pick, showMessage } from "./ui/ui";

export interface Parts {
  sessions: Sessions;
  operations: Operations;
  tree: TreeView;
  conversation: ConversationView;
  box: PromptBox;
  diffs: Diffs;
  blame: Blame;
  review: Review;
  comments: Comments;
  commits: Commits;
  takingHunks: TakingHunks;
  inline: Inline;
  labels: Labels;
  replacements: Replacements;
}

const words = (given: unknown) => (typeof given === "string" ? given : undefined);
const row = (given: unknown) => (typeof given === "object" && given ? (given as Partial<SessionRow & TreeNode>) : {});
const isThread = (given: unknown) => typeof given === "object" && given !== null && "comments" in given;

export function commands(parts: Parts): Record<string, (given: unknown, all?: unknown) => unknown> {
  const { sessions, operations, tree, conversation, box, diffs, blame, review, inline, labels, replacements } = parts;
  const { comments, commits, takingHunks } = parts;
  const { server } = sessions;
  const marks = new PinsAndArchive(sessions);
  const active = () => sessions.get();
  const entry = async (given: unknown) => ({ entryId: (await tree.rowOf(given)).target });

  /** The entry of a row, or else the one at which the conversation in sight ends. */
  const entryInSight = (session: Session, given: unknown): string => {
    const entryId = row(given).target ?? conversation.previewedEnd ?? session.info.leafId;
    if (!entryId) throw new Failure("Select an entry in the tree first.");
    return entryId;
  };

  const writing = (method: "pi/restore" | "pi/revert" | "pi/apply") => async (given: unknown) => {
    const session = await active();
    await writeAfterAsking(session, method, entryInSight(session, given));
  };

  /** The session of a row or a link, if it names one. It must still be open. */
  const openSession = (given: unknown): Session | undefined => {
    const { key, session } = row(given);
    if (key !== undefined) return sessions.byKey(key) ?? cancel();
    return session && (sessions.all.find(({ info }) => info.path === session.path) ?? cancel());
  };
  const show = async (session: Session) => {
    await sessions.use(session);
    await conversation.reveal();
  };
  const revealAfter = async <T>(move: Promise<T>) => {
    const result = await move;
    tree.reveal("");
    return result;
  };
  const select = async (given: unknown) => {
    await conversation.focusAfter(revealAfter(operations.select(await active(), (await tree.rowOf(given)).entryId)));
  };
  /** Another session is shown only once the user has agreed to the move. */
  const continueAfter = async (session: Session, entryId: string) => {
    const move = async () => {
      await operations.select(session, (await session.request("pi/turn", { entryId })).leafId);
      return session.info;
    };
    const moved = session === sessions.shown ? move() : sessions.switchTo(session.root, move);
    await conversation.focusAfter(revealAfter(moved.then(() => true)));
  };
  const create = async (given: unknown, ephemeral?: boolean) => {
    const { root = sessions.root } = row(given);
    await sessions.switchTo(root, () => server.request("pi/new", { root, name: words(given), ephemeral }));
    await conversation.focus();
  };
  const resume = async (given: unknown) => {
    const { root = sessions.root, session, key } = row(given);
    const named = words(given) ?? session ?? key;
    const chosen = named === undefined ? await pickSession(sessions, root, row(given).archived) : row(given);
    if (chosen.key === undefined) await sessions.resume(root, words(given) ?? chosen.session?.path);
    else await sessions.use(sessions.byKey(chosen.key) ?? cancel());
    tree.reveal("");
  };
  const fork = async (given: unknown) => conversation.focusAfter(operations.fork(await active(), row(given).target));
  const attach = async (what: Attachable) => {
    const session = await active();
    box.add(session, `${(await session.request("pi/attach", what)).text} `);
    await conversation.reveal();
  };

  /** A path, an inline thread, or what a lens or a row of Pending Changes stands for. */
  const reviewTarget = (given: unknown): ReviewTarget => {
    if (isThread(given)) return inline.threadOf(given)?.target ?? cancel();
    return typeof given === "string" ? { path: given } : row(given);
  };
  const reviewing = (work: (given: unknown) => Promise<void>) => (given: unknown) =>
    Promise.resolve(given).then(work).catch(explainOutcome);

  return {
    ...attemptCommands(parts),

    open: () => vscode.commands.executeCommand("pitree.tree.focus"),
    context: () => vscode.commands.executeCommand("pitree.context.focus"),
    conversationInTab: () => conversation.host.moveToTab(),
    restart: () => restart(sessions),
    log: () => server.log.show(),

    new: (given) => create(given),
    newEphemeral: (given) => create(given, true),
    resume,
    // VS Code gives the buttons in a view's title its focused row, which these two must not take for a choice.
    pickToResume: (given) => resume({ root: row(given).root }),
    pickToFork: () => fork(undefined),
    async search(given) {
      const { path, entryId } = await pickHit(server, sessions.root, words(given));
      await sessions.resume(sessions.root, path);
      tree.reveal(entryId);
    },
    async name(given) {
      const { session } = row(given);
      if (session) return server.request("pi/rename", { path: session.path, name: await input("Name", session.name) });
      const own = await active();
      return own.request("pi/name", { name: words(given) ?? (await input("Name", own.info.name)) });
    },
    async clone(given) {
      const { root = sessions.root, session } = row(given);
      await operations.clone(await (session ? sessions.resume(root, session.path) : active()));
    },
    cloneWithoutHidden: async () => operations.cloneWithoutHidden(await active()),
    async autoName(given) {
      const { root = sessions.root, session } = row(given);
      const own = await (session ? sessions.at({ root, sessionId: session.id, path: session.path }) : active());
      await operations.autoName(own);
    },
    pin: async (given, all) => marks.mark("pi/pin", await marks.targets(given, all)),
    unpin: async (given, all) => marks.mark("pi/pin", await marks.targets(given, all), true),
    archive: async (given, all) => marks.mark("pi/archive", await marks.targets(given, all)),
    unarchive: async (given, all) => marks.mark("pi/archive", await marks.targets(given, all), true),
    delete: async (given, all) => marks.delete(await marks.targets(given, all)),
    tidy: (given) => marks.tidy(row(given).root ?? sessions.root),
    async session() {
      const { facts } = (await active()).info;
      const picked = await pick(
        "Session; Enter copies",
        facts.map(([text, detail]) => ({ text, detail })),
      );
      await vscode.env.clipboard.writeText(picked.detail);
    },
    repair: async () => operations.repair(await active()),
    fork,
    compact: async (given) => operations.compact(await active(), { instructions: words(given) }),
    compactBefore: async (given) => operations.compact(await active(), { keepFrom: (await entry(given)).entryId }),
    compare: async () => operations.compare(await active()),
    export: async (given) => operations.export(await active(), words(given)),
    secrets: async () => (await active()).request("pi/secrets", { ask: true }),
    share: async () => operations.share(await active()),
    model: async () => operations.model(await active()),
    thinking: async () => operations.thinking(await active()),

    attach: () => attach(selections()),
    attachFiles: (given, all) => attach(files((Array.isArray(all) && all.length ? all : [given]) as vscode.Uri[])),
    attachProblems: () => attach(problems()),
    async history() {
      const session = await active();
      box.add(session, await pickEarlierPrompt(session));
      await conversation.focus();
    },
    approvals: () => operations.approvals(sessions.root),

    show: async (given) => show(openSession(given) ?? (await active())),
    running: async () => show(await pickRunning(sessions, "Running sessions")),
    waiting: async () => show(await nextWaiting(sessions)),
    async answer(given) {
      const session = sessions.shown?.isWaiting ? sessions.shown : await nextWaiting(sessions);
      await show(session);
      const chosen = await pickAnswer(sessions, session);
      // VS Code gives the focus to the editor after a picker that a webview opened.
      if (chosen && given === "prompt") await conversation.focus();
    },
    async stop(given) {
      // A listed one may run in another pitree, and not be open in this one.
      const { root = sessions.root, session: listed } = row(given);
      if (listed) return sessions.of(await sessions.open(root, listed.path)).request("pi/stop", { withAttempts: true });
      const session = isThread(given) ? inline.threadOf(given)?.runningTurn?.session : openSession(given);
      const elsewhere = !sessions.shown?.isRunning && sessions.all.some((it) => it.isRunning);
      await (session ?? (await (elsewhere ? pickRunning(sessions, "Stop") : active()))).request("pi/stop", {});
    },
    leave: async () => showMessage((await (await active()).request("pi/submit", { text: "/leave" })).message ?? ""),
    background: async (given) => (await active()).request("pi/background", { jobId: words(given) }),
    jobs: async () => pickJob(await active()),
    async stopAll() {
      const running = sessions.all.filter((it) => it.isRunning || it.info.runningAttempts.length);
      if (!running.length) throw new Failure("No session is running.");
      await Promise.all(running.map((session) => session.request("pi/stop", { withAttempts: true })));
    },

    turns: () => tree.toggleTurns(),
    filter: () => tree.chooseFilter(),
    find: () => tree.find(),
    clearFind: () => tree.setQuery(""),
    labelTimes: () => tree.toggleLabelTimes(),
    showHidden: () => tree.toggleHidden(),
    async hide(given) {
      await (await active()).request("pi/hide", await entry(given));
      tree.forgetRevealed();
    },
    unhide: async (given) => (await active()).request("pi/hide", { ...(await entry(given)), undo: true }),
    reveal: (given) => tree.reveal(words(given) ?? ""),
    preview: (given) => tree.clicked(given as TreeNode),
    select,
    resend: select,
    continueAfter: async (given) => continueAfter(await active(), (await entry(given)).entryId),
    async label(given) {
      const { entryId, label } = await tree.rowOf(given);
      await labels.edit(await active(), entryId, label);
    },
    cancelLabel: () => labels.cancel(),
    copy: async (given) =>
      vscode.env.clipboard.writeText((await (await active()).request("pi/entry", await entry(given))).text),
    compareWith: async (given) => operations.compare(await active(), (await entry(given)).entryId),
    omit: async (given) => (await active()).request("pi/editContext", await entry(given)),
    restore: async (given) => (await active()).request("pi/editContext", { ...(await entry(given)), restore: true }),
    replace: async (given) => replacements.open(await active(), (await entry(given)).entryId),

    async changes(given) {
      const session = await active();
      await diffs.showTurn(session, entryInSight(session, given));
    },
    restoreFiles: writing("pi/restore"),
    revertTurn: writing("pi/revert"),
    applyTurn: writing("pi/apply"),
    undoRestore: async () => undoRestore(await active()),
    revealFiles: async () => tree.reveal((await active()).info.filesAt ?? ""),
    takeFile: () => diffs.take(),
    takeThisFile: (given) => diffs.take(given),
    takeHunk: (given) => takingHunks.take(given),

    async blame(given) {
      const { root, range, action } = "action" in row(given) ? (given as BlameLink) : await blame.choose();
      if (action === "read") return blame.read(range);
      if (action === "diff") return blame.showDiff(root, range);
      return continueAfter(sessions.of(await sessions.open(root, range.path)), range.entryId);
    },
    annotate: () => blame.toggleAnnotations(),

    continue: () => inline.open(),
    // VS Code empties the box when the command returns, so it does not wait for the run.
    ask: (given) => void inline.ask(given as vscode.CommentReply),
    dismiss: (given) => inline.dismiss(given as vscode.CommentThread),

    review: reviewing(() => review.showView()),
    keep: reviewing((given) => review.end(false, reviewTarget(given))),
    undo: reviewing((given) => review.end(true, reviewTarget(given))),
    diff: reviewing((given) => review.diff(reviewTarget(given))),
    keepHunk: reviewing(() => review.endAndGoOn(false)),
    undoHunk: reviewing(() => review.endAndGoOn(true)),
    keepFile: reviewing((given) => review.end(false, review.fileTarget(given))),
    undoFile: reviewing((given) => review.end(true, review.fileTarget(given))),
    keepTurn: reviewing(async (given) => review.end(false, await entry(given))),
    undoTurn: reviewing(async (given) => review.end(true, await entry(given))),
    keepAll: reviewing(() => review.end(false, { all: true })),
    diffAll: reviewing(() => review.diff({})),
    undoLast: reviewing(() => review.goBack("pi/undo")),
    redo: reviewing(() => review.goBack("pi/redo")),
    comment: (given) => comments.write(given),
    changeComment: (given) => comments.change(given),
    removeComment: (given) => comments.change(given, ""),
    commit: reviewing(async () => commits.start({ session: await active() })),
    commitTurns: (given, all) =>
      reviewing(async () => {
        const entryIds = Array.isArray(all) && all.length ? all.flatMap((it) => row(it).entryId ?? []) : [];
        await commits.start({ session: await active(), entryIds: [(await entry(given)).entryId, ...entryIds] });
      })(given),
    finishCommit: () => commits.finish(),
    askForMessage: () => commits.askModel(),
    cancelCommit: () => commits.close(),
    openPending: reviewing((given) => review.open(reviewTarget(given))),
    nextChange: reviewing(() => review.next(false)),
    previousChange: reviewing(() => review.next(true)),
  };
}

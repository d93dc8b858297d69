// Generated from server/api by `UPDATE=1 cargo test`.

export interface Requests {
  "pi/list": { params: ListParams, result: Listing };
  "pi/search": { params: SearchParams, result: Hits };
  "pi/status": { params: StatusParams, result: ProjectStatus };
  "pi/peek": { params: PathParams, result: Peek };
  "pi/rename": { params: RenameParams, result: null };
  "pi/delete": { params: DeleteParams, result: Deleted };
  "pi/pin": { params: ShelveParams, result: Shelved };
  "pi/archive": { params: ShelveParams, result: Shelved };
  "pi/new": { params: NewParams, result: Info };
  "pi/resume": { params: ResumeParams, result: Info };
  "pi/info": { params: SessionParams, result: Info };
  "pi/close": { params: SessionParams, result: null };
  "pi/reopen": { params: ReopenParams, result: Info };
  "pi/use": { params: SessionParams, result: null };
  "pi/continueThere": { params: SessionParams, result: Info };
  "pi/busy": { params: NoParams, result: Busy };
  "pi/tree": { params: TreeParams, result: Tree };
  "pi/outline": { params: OutlineParams, result: Outline };
  "pi/entry": { params: EntryParams, result: Entry };
  "pi/turn": { params: EntryParams, result: Turn };
  "pi/transcript": { params: TranscriptParams, result: Transcript };
  "pi/render": { params: RenderParams, result: Rendered };
  "pi/context": { params: LeafParams, result: Context };
  "pi/contextView": { params: ContextViewParams, result: ContextView };
  "pi/branches": { params: BranchesParams, result: Branches };
  "pi/compare": { params: CompareParams, result: Comparison };
  "pi/departure": { params: EntryParams, result: Departure };
  "pi/navigate": { params: NavigateParams, result: Moved };
  "pi/select": { params: SelectParams, result: Moved };
  "pi/changes": { params: ChangesParams, result: Changes };
  "pi/fileDiff": { params: FileDiffParams, result: FileTexts };
  "pi/fileAt": { params: FileAtParams, result: FileAt };
  "pi/restore": { params: RestoreParams, result: Restored };
  "pi/revert": { params: TurnParams, result: Restored };
  "pi/apply": { params: TurnParams, result: Restored };
  "pi/undoRestore": { params: UndoRestoreParams, result: Restored };
  "pi/blame": { params: BlameParams, result: Blame };
  "pi/label": { params: LabelParams, result: Info };
  "pi/hide": { params: HideParams, result: Info };
  "pi/name": { params: NameParams, result: Info };
  "pi/autoName": { params: AutoNameParams, result: Info };
  "pi/editContext": { params: EditContextParams, result: Info };
  "pi/fork": { params: ForkParams, result: Forked };
  "pi/clone": { params: SessionParams, result: Info };
  "pi/forkTree": { params: ForkTreeParams, result: Info };
  "pi/repair": { params: RepairParams, result: Repaired };
  "pi/models": { params: SessionParams, result: Models };
  "pi/setModel": { params: SetModelParams, result: Info };
  "pi/setThinking": { params: SetThinkingParams, result: Info };
  "pi/prompt": { params: PromptParams, result: Answered };
  "pi/submit": { params: SubmitParams, result: Submitted };
  "pi/takeBack": { params: TakeBackParams, result: TakenBack };
  "pi/complete": { params: CompleteParams, result: Completions };
  "pi/attach": { params: AttachParams, result: AttachmentMarks };
  "pi/attached": { params: AttachedParams, result: Attached };
  "pi/history": { params: HistoryParams, result: History };
  "pi/compact": { params: CompactParams, result: Compacted };
  "pi/stop": { params: StopParams, result: null };
  "pi/answer": { params: AnswerParams, result: null };
  "pi/leaveRunning": { params: SessionParams, result: null };
  "pi/background": { params: JobParams, result: null };
  "pi/jobOutput": { params: JobOutputParams, result: JobOutput };
  "pi/stopJob": { params: JobParams, result: null };
  "pi/try": { params: TryParams, result: Attempts };
  "pi/askToTry": { params: AskToTryParams, result: null };
  "pi/attempts": { params: AttemptsParams, result: Attempts };
  "pi/steerAttempt": { params: SteerAttemptParams, result: null };
  "pi/stopAttempt": { params: AttemptParams, result: null };
  "pi/take": { params: TakeParams, result: Moved };
  "pi/hideAttempts": { params: SessionParams, result: Info };
  "pi/approvals": { params: ApprovalsParams, result: Approvals };
  "pi/drafts": { params: SessionParams, result: Drafts };
  "pi/saveDraft": { params: SaveDraftParams, result: Drafts };
  "pi/swapDraft": { params: SessionParams, result: Drafts };
  "pi/pending": { params: SessionParams, result: Pending };
  "pi/hunks": { params: HunksParams, result: Hunks };
  "pi/nextHunk": { params: NextHunkParams, result: NextHunk };
  "pi/review": { params: ReviewParams, result: Reviewed };
  "pi/undo": { params: UndoParams, result: Reviewed };
  "pi/redo": { params: UndoParams, result: Reviewed };
  "pi/takeHunk": { params: TakeHunkParams, result: Restored };
  "pi/comment": { params: CommentParams, result: Comments };
  "pi/commit": { params: CommitParams, result: Committed };
  "pi/commitMessage": { params: CommitMessageParams, result: Committed };
  "pi/export": { params: ExportParams, result: Exported };
  "pi/secrets": { params: SecretsParams, result: SecretList };
  "pi/share": { params: SessionParams, result: Shared };
}

export type AnswerParams = { session: string,
  /** Its id. */
  question: string,
  /** One of its options, or any text for a `text` question. Absent dismisses it, which means no. */
  answer?: string,
  /** With the question's `reasonOption`. If it is absent, a `text` question asks for it. */
  reason?: string };

export type Answered = { leafId?: EntryId,
  /** The prompt of the turn that the run ended in. */
  promptId?: EntryId,
  /** The prompt that began the run, if steering has made that another one. */
  firstPromptId?: EntryId, stopReason: StopReason,
  /** With `error`, and with `length` if nothing was said. */
  errorMessage?: string };

export type Approvals = {
  /** One that ends in `…` allows any further arguments. */
  rules: Array<string> };

export type ApprovalsParams = {
  /** A workspace folder's URI. Default: the first. */
  root?: string,
  /** A rule to remove, as it is listed. */
  remove?: string };

export type AskToTryParams = { session: string,
  /** Any entry of the turn to try again. Default: the position. */
  entryId?: EntryId };

export type AttachParams = { session: string, attachments?: Array<Attachment>,
  /** A PNG, JPEG, GIF or WebP image in base64. */
  image?: string, list?: PlaceList };

export type Attached = { items: Array<AttachedItem> };

export type AttachedItem = { label: string,
  /** The words of the prompt that attach it. */
  mark: string,
  /** Why the prompt cannot be sent with it. */
  problem?: string };

export type AttachedParams = { session: string, text: string };

export type Attachment = {
  /** A text file or an image. */
  uri: string,
  /** An LSP range. An empty one is the cursor; none is the whole file. */
  range?: Range,
  /** LSP diagnostics of the file. Those outside the attached lines are left out. */
  diagnostics?: Array<Diagnostic> };

export type AttachmentMarks = {
  /** To put into the prompt. */
  text: string };

export type Attempt = { number: number, state: AttemptState,
  /** Its first prompt and its last entry. Both are absent until it has recorded the prompt. */
  promptId?: EntryId, leafId?: EntryId,
  /** What sets it apart from those that began with it: its model or its prompt. One line, as are the texts below. */
  title: string,
  /** Such as `passed`, `check failed` or what it is doing. */
  standing: string,
  /** Such as `2 files +5 −1 · $0.020 · 14 s`. */
  facts: string,
  /** The start of its last answer. */
  answer?: string, error?: string, changedFiles: Array<string>, files: Array<FileChange>,
  /** In US dollars. */
  cost: number, seconds: number,
  /** Once it has run to its end. */
  check?: CheckResult,
  /** It is on the active branch. */
  taken: boolean, hidden: boolean };

export type AttemptParams = { session: string,
  /** Default: all. */
  number?: number };

export type AttemptStart = {
  /** Counted from 1, through the whole session. */
  number: number,
  /** The number of the first of those that were started with it. */
  batch: number,
  /** The entry that it goes on from. */
  startId?: EntryId,
  /** In milliseconds since 1970. */
  began: number,
  /** One line of it. */
  prompt: string,
  /** If one was chosen for it. */
  model?: string, checkCommand?: string };

export type AttemptState = "running" | "finished" | "stopped" | "failed" | "cutOff";

export type AttemptWish = {
  /** As for `pi/submit`. */
  text: string,
  /** `provider/id`, or a part of an id. Default: the session's. */
  model?: string, thinking?: string };

export type Attempts = {
  /** By number. */
  attempts: Array<Attempt> };

export type AttemptsParams = { session: string,
  /** Also the earlier and the hidden ones. */
  all?: boolean };

export type AutoNameParams = { session: string,
  /** As in `pi/compact`. */
  model?: string };

export type Blame = {
  /** In order. A line in none of them is unknown. */
  ranges: Array<BlameRange> };

export type BlameParams = { uri: string,
  /** Default: the file on disk. */
  text?: string,
  /** Look at the sessions of every folder and worktree of the repository. */
  repository?: boolean };

/** Lines from 0 that one step wrote. `end` is exclusive. */
export type BlameRange = { start: number, end: number,
  /** The session's file. */
  path: string, sessionTitle: string,
  /** The result of the call that wrote them. */
  entryId: EntryId, promptId: EntryId,
  /** Its start, in one line. */
  prompt: string,
  /** Of the prompt. */
  time: string,
  /** `time` as `2025-11-20 14:03`, in local time. */
  timeText: string };

/** The end of a branch, named for what was said since it last parted from another. */
export type Branch = { entryId: EntryId, text: string, detail: string,
  /** The position is on it. */
  current: boolean };

export type Branches = {
  /** The one with the position first, then the newest. */
  branches: Array<Branch> };

export type BranchesParams = { session: string,
  /** Leaves out the branch that ends with this entry or turn. */
  except?: EntryId };

export type Busy = {
  /** Those that wait for the user first, the longest waiting at the front. */
  sessions: Array<Info> };

/** A session whose id starts as asked. */
export type Candidate = { id: string, path: string };

/** What must be asked for again, if it is shown. */
export type Changed = {
  /** `pi/tree`, `pi/outline` and `pi/contextView`. */
  tree: boolean, transcript: boolean, pending: boolean };

export type Changes = { files: Array<FileChange>,
  /** False if only the recorded edits are known. */
  exact: boolean, title: string,
  /** What is missing, for the user. */
  note?: string };

export type ChangesParams = { session: string, entryId: EntryId,
  /** From the files at this entry. Default: what the turn of `entryId` changed. */
  baseId?: EntryId };

export type CheckResult = { command: string, passed: boolean,
  /** `pi/entry` gives its output. */
  entryId: EntryId };

/** `pi/choose`, from the server. The answer is one of the options, or `null`. */
export type ChooseParams = { title: string, options: Array<string>,
  /** The option that changes no file. No other may be taken by a key that is pressed twice. */
  safe: string,
  /** What would be written, to show with it. */
  plan?: Restored };

export type ClientAction = {
  /** Without the slash. */
  command: string,
  /** What was typed after it. For `copy`, the text to copy. */
  argument?: string };

/** `capabilities.experimental.pitree` in the params of `initialize`. */
export type ClientFeatures = {
  /** The client shows `Info.questions` and sends `pi/answer`, so a run sends it no request for them. */
  questions?: boolean,
  /** The client answers `pi/choose`, so a conflict is asked about, and is no error. */
  choices?: boolean };

export type Comment = { id: string, path: string,
  /** The two are equal where its lines are gone. */
  start: number, end: number, text: string };

/** Either `id`, or `path` and `start`. */
export type CommentParams = { session: string,
  /** With `id`, a blank text removes the comment. */
  text: string,
  /** Of the comment to change. */
  id?: string, path?: string, start?: number,
  /** Default: the line `start`, or all of the hunk there unless that is long. */
  end?: number,
  /** The text in which the lines count, such as a side of a diff. Default: the reported buffer, or else the disk. */
  fileText?: string,
  /** The text that has the old lines. Default: the file with its pending changes undone. */
  beforeText?: string };

export type Comments = { comments: Array<Comment> };

export type CommitMessageParams = { session: string, entryIds?: Array<EntryId> };

export type CommitParams = { session: string,
  /** Any entry of each turn. Default: all that is kept and not yet committed. */
  entryIds?: Array<EntryId>,
  /** It may be an edited `template`. Without it, the user is shown one made of the prompts, and asked. */
  message?: string,
  /** Only tells what would be committed. */
  dryRun?: boolean };

export type Committed = {
  /** Its id, once it is made. */
  commit?: string, files: Array<FileChange>,
  /** Until it is made: a message to edit, and under a line that cuts them off, the files. */
  template?: string,
  /** What was done and what was left out, for the user. */
  message: string };

export type CompactParams = { session: string, instructions?: string,
  /** `provider/id`, or a part of it, for the summary alone. The session keeps its own. */
  model?: string,
  /** Keep all from the start of this entry's turn. Default: about `compaction.keepRecentTokens`. */
  keepFrom?: EntryId };

export type Compacted = { entryId: EntryId, firstKeptEntryId: EntryId, tokensBefore: number, message: string };

export type CompareParams = { session: string, leftId: EntryId,
  /** Default: the position. */
  rightId?: EntryId };

export type Comparison = {
  /** The last entry that both share. */
  ancestorId?: EntryId, left: Side, right: Side };

export type CompleteParams = { session: string,
  /** The prompt up to the cursor. */
  text: string,
  /** The user has asked for it with a key, so any word is completed as a path. */
  explicit?: boolean };

export type Completion = { text: string, kind: CompletionKind,
  /** One line. */
  detail: string,
  /** Something must follow it, so taking it should not send the prompt. */
  goesOn: boolean };

export type CompletionKind = "command" | "argument" | "file" | "folder";

export type Completions = {
  /** The end of the text, which an item replaces. It has no line break. */
  typed: string,
  /** The best first. */
  items: Array<Completion>,
  /** More may be found in a moment: ask again. */
  incomplete: boolean };

/** What to do with a file whose hand edits cannot be merged. */
export type Conflicts = "keep" | "overwrite";

export type Context = { messages: Array<unknown>, model?: ModelRef, thinkingLevel: string };

export type ContextItem = {
  /** Absent for the system prompt. */
  entryId?: EntryId, kind: Kind, role: string, text: string,
  /** An estimate; 0 for what is omitted. */
  tokens: number, tokensText: string, context?: ContextStatus, editable: boolean,
  /** Compacting now would summarise it. */
  wouldSummarize: boolean };

/** How an entry of the active branch differs, for the model, from what was recorded. */
export type ContextStatus = "summarized" | "omitted" | "replaced";

export type ContextView = { items: Array<ContextItem>, fullness: Fullness,
  /** Such as `████░░░░ 52k of 128k (41%)`. */
  bar: string,
  /** What compacting now would do: how much goes and stays, and which turns. */
  compaction: string,
  /** Whether there is anything to summarise. */
  compactable: boolean };

export type ContextViewParams = { session: string,
  /** As in `pi/compact`, for the preview. */
  keepFrom?: EntryId };

export type DeleteParams = { paths: Array<string>,
  /** Skip the trash. Ask the user again before sending this after a `noTrash` error. */
  permanent?: boolean };

export type Deleted = { trashed: boolean };

export type Departure = {
  /** Whether to offer a summary: something is left behind, a model can run, and `branchSummary.skipPrompt` is off. */
  offerSummary: boolean, leftBehind: number, changedFiles: Array<string>,
  /** A dry run of `pi/restore`, if the entry has a checkpoint and files would change. */
  restore?: Restored };

export type Diagnostic = { range: Range, message: string,
  /** As in LSP: 1 is an error, 2 a warning, 3 and 4 are hints. */
  severity?: number };

/** `pi/didChange` */
export type DidChange = { session: string, info: Info, changed: Changed };

/** Its lines on each side. */
export type DiffHunk = { beforeStart: number, beforeEnd: number, start: number, end: number };

export type Draft = { id: string, text: string };

export type DraftPlace = "prompt" | "aside" | "sent" | "inline" | "replacement" | "label";

/** Also the params of `pi/didChangeDrafts` and `pi/didShow`. */
export type Drafts = { session: string,
  /** Grows with each change. Of two, the one with the higher counts. */
  revision: number,
  /** What was last saved for this editor's prompt box, or left in that of an earlier one. Its text may be empty. */
  current: Draft,
  /** Drafts that made way, or that another editor has. The last is the next to swap with. */
  aside: Array<Draft>,
  /** Prompts that were sent and are not recorded yet. */
  waiting: Array<Draft>,
  /** Only in `pi/didChangeDrafts`: one of `aside` that has just come back. Put it into the box if that is empty. */
  offered?: Draft };

export type EditContextParams = { session: string, entryId: EntryId,
  /** The text that the model sees instead. Absent: the entry is omitted. */
  replacement?: string,
  /** The model sees the original again. */
  restore?: boolean };

export type EngineChoice = "auto" | "builtin" | "pi";

export type EngineName = "builtin" | "pi";

export type Entry = {
  /** As stored, in format 3. */
  entry: unknown, markdown: string,
  /** What a person would copy. */
  text: string,
  /** The text that the model sees instead, if it was replaced. */
  replacement?: string,
  /** What was typed for it and not applied. */
  replacementDraft?: string, labelDraft?: string };

export type EntryId = string;

export type EntryParams = { session: string, entryId: EntryId };

/** The `data` of an error. */
export type ErrorData = { kind: ErrorKind,
  /** `ambiguous`: the sessions that match. */
  candidates?: Array<Candidate>,
  /** `exists`: the file. `damaged`: the file for `pi/repair` to mend. */
  path?: string,
  /** `conflict`: the files. */
  files?: Array<string>, remedy?: Remedy };

export type ErrorKind = "invalidParams" | "notFound" | "ambiguous" | "notASession" | "io" | "busy" | "noModel" | "model" | "nothingToDo" | "exists" | "noTrash" | "wrongFolder" | "restricted" | "damaged" | "engine" | "config" | "share" | "git" | "noCheckpoint" | "conflict" | "cancelled" | "internal";

/** `pi/event` */
export type EventParams = { session: string,
  /** Absent for an event that belongs to no run. */
  run?: RunId,
  /** What the run is doing from now on, in a line. */
  activity?: string } & ({ "type": "start", draftId?: string } | { "type": "text", delta: string } | { "type": "thinking", delta: string } | { "type": "settled" } | { "type": "toolStart", title: string } | { "type": "toolEnd", title: string, failed: boolean } | { "type": "retry", attempt: number, attempts: number, delayMs: number, message: string } | { "type": "live", items: Array<LiveItem> } | { "type": "compactionStart" } | { "type": "compactionEnd" } | { "type": "summaryStart" } | { "type": "progress", message: string } | { "type": "notice", level: Level, message: string } | { "type": "draft", text: string } | { "type": "end", stopReason: StopReason,
  /** The session and how its run ended, for a user who is looking elsewhere. */
  message: string });

export type ExportParams = { session: string,
  /** Default: by the path's extension, or else `html`. */
  format?: Format,
  /** Default: a name made from the session's id, in the root. */
  path?: string,
  /** Default true. */
  redact?: boolean,
  /** Ask the user before sending this after an `exists` error. */
  overwrite?: boolean };

export type Exported = { path: string, redactions: number, redacted: Array<Redaction>,
  /** The path, and how many secrets were redacted where. */
  message: string };

export type FileAt = {
  /** Absent if there was no such file, or it is binary. */
  text?: string, binary?: boolean };

export type FileAtParams = { session: string, entryId: EntryId, path: string };

export type FileChange = {
  /** Relative to the session's folder, if it is inside. */
  path: string, status: FileStatus,
  /** Lines. Both are 0 for a binary file. */
  added: number, removed: number,
  /** Someone else may have made the change: another session's command, the user's, or the user after a kill. */
  shared?: boolean };

export type FileDiffParams = { session: string, entryId: EntryId, baseId?: EntryId,
  /** As `pi/changes` gave it. */
  path: string };

export type FileStatus = "added" | "modified" | "deleted";

/** A side is absent where there is no such file. */
export type FileTexts = { before?: string, after?: string,
  /** Each side is then a line about the file. */
  binary: boolean,
  /** For `pi/takeHunk`. A file that comes or goes has none. */
  hunks: Array<DiffHunk> };

/** Whether the files follow to an entry where they differ. */
export type FilesFollow = "ask" | "always" | "never";

export type Filter = "default" | "no-tools" | "user-only" | "labeled-only" | "all";

export type ForkParams = { session: string, entryId: EntryId,
  /** Default `never`. */
  files?: FilesFollow };

export type ForkTreeParams = { session: string,
  /** The project that the copy belongs to. */
  root?: string,
  /** Leave the hidden branches out. */
  withoutHidden?: boolean };

export type Forked = { editorText?: string, restored?: Restored,
  /** The handle for other requests. */
  session: string,
  /** Grows with each change of this `Info`. Of two, the one with the higher counts. */
  revision: number, id: string,
  /** Absent for an ephemeral session. The file appears with the first message. */
  path?: string, cwd: string,
  /** The root that it belongs to: its own folder if that is open, or else the one that it was opened from. */
  rootPath: string, name?: string,
  /** The name, or else the gist of the first prompt that has one, as one safe line. */
  title: string,
  /** It has a file. */
  saved: boolean,
  /** It was made only because its root had no session, and nothing was put into it. */
  standIn: boolean, pinned: boolean, archived: boolean, hiddenBranches: number, leafId?: EntryId,
  /** The entry whose files the project has, while those are not the position's. */
  filesAt?: EntryId, canUndoRestore: boolean,
  /** The model of the next request. */
  model?: ModelRef, thinkingLevel: string,
  /** Those of the model. */
  thinkingLevels: Array<string>, engine: EngineName,
  /** Why `auto` does not use the Pi that is installed. */
  engineNote?: string, running: boolean, run?: RunId,
  /** What it is doing, in a line. */
  activity?: string,
  /** What it waits to be told, oldest first. */
  questions: Array<Question>,
  /** What is streaming, and the commands and the retry that the session waits for. */
  soFar: SoFar,
  /** The prompts behind the run, oldest first. */
  waiting: Array<WaitingMessage>,
  /** Another editor, or a shell, has the run, so it does not depend on this client. */
  runsElsewhere: boolean,
  /** `pi/leaveRunning` holds for the run, and for all that waits behind it. */
  leftRunning: boolean, jobs: Array<Job>,
  /** They do not count as `running`, and hold no prompt up. */
  runningAttempts: Array<RunningAttempt>,
  /** `pi/attempts` has some that are neither taken nor hidden. */
  hasAttempts: boolean, stats: Stats, problems: Array<Problem>,
  /** Why a prompt cannot run, if that is known beforehand. */
  blocked?: string,
  /** What closing it would lose. Ask the user first. */
  endWarning?: string,
  /** Model, context used, cost and engine, for a status line. */
  status: string,
  /** Everything above as pairs of a heading and a text, for a person. */
  facts: Array<[string, string]> };

export type Format = "html" | "markdown" | "jsonl";

/** `pi/didFind` */
export type FoundSession = {
  /** The URI of its root. */
  root?: string, path: string,
  /** For the user. */
  message: string };

export type Fullness = { tokens: number,
  /** Absent when the model is unknown. */
  window?: number, percent?: number };

export type HideParams = { session: string,
  /** The branches through it are hidden, back to where they left the rest. With `undo`, none means all. */
  entryId?: EntryId,
  /** Show them again. */
  undo?: boolean };

export type History = {
  /** The newest first, each once. */
  prompts: Array<string> };

export type HistoryParams = { session: string,
  /** Words that must all occur, in any case. */
  query?: string,
  /** Default 200. */
  limit?: number };

export type Hit = { path: string, entryId: EntryId, snippet: string, role: string,
  /** Of the session. */
  title: string, age: string, place?: string, archived?: boolean };

export type Hits = { hits: Array<Hit>,
  /** Others follow. A larger `limit` or `offset` gives them. */
  more: boolean };

/** Only `\n` ends a line here. A change that has no lines, such as a deleted or binary file, is one hunk from 0 to 0. */
export type Hunk = { id: string,
  /** The prompt of the latest turn that changed these lines. */
  entryId: EntryId, start: number, end: number,
  /** The lines that stood there. */
  removed: Array<string>,
  /** If only white space has changed: a line that shows how. */
  whiteSpace?: string,
  /** Its lines were changed since, so it can only be kept. */
  conflict?: boolean,
  /** A command changed the file under unsaved text, which lacks the change. It is from 0 to 0, and is undone on disk. */
  onDiskOnly?: boolean };

export type Hunks = {
  /** In order; no two overlap. */
  hunks: Array<Hunk>,
  /** The text with all of them undone, if asked for. */
  before?: string,
  /** Those on this file, at their places in this text. */
  comments: Array<Comment> };

export type HunksParams = { session: string, path: string,
  /** The file as the client has it. Default: its reported buffer, or else the disk. */
  text?: string, withBefore?: boolean };

export type Info = {
  /** The handle for other requests. */
  session: string,
  /** Grows with each change of this `Info`. Of two, the one with the higher counts. */
  revision: number, id: string,
  /** Absent for an ephemeral session. The file appears with the first message. */
  path?: string, cwd: string,
  /** The root that it belongs to: its own folder if that is open, or else the one that it was opened from. */
  rootPath: string, name?: string,
  /** The name, or else the gist of the first prompt that has one, as one safe line. */
  title: string,
  /** It has a file. */
  saved: boolean,
  /** It was made only because its root had no session, and nothing was put into it. */
  standIn: boolean, pinned: boolean, archived: boolean, hiddenBranches: number, leafId?: EntryId,
  /** The entry whose files the project has, while those are not the position's. */
  filesAt?: EntryId, canUndoRestore: boolean,
  /** The model of the next request. */
  model?: ModelRef, thinkingLevel: string,
  /** Those of the model. */
  thinkingLevels: Array<string>, engine: EngineName,
  /** Why `auto` does not use the Pi that is installed. */
  engineNote?: string, running: boolean, run?: RunId,
  /** What it is doing, in a line. */
  activity?: string,
  /** What it waits to be told, oldest first. */
  questions: Array<Question>,
  /** What is streaming, and the commands and the retry that the session waits for. */
  soFar: SoFar,
  /** The prompts behind the run, oldest first. */
  waiting: Array<WaitingMessage>,
  /** Another editor, or a shell, has the run, so it does not depend on this client. */
  runsElsewhere: boolean,
  /** `pi/leaveRunning` holds for the run, and for all that waits behind it. */
  leftRunning: boolean, jobs: Array<Job>,
  /** They do not count as `running`, and hold no prompt up. */
  runningAttempts: Array<RunningAttempt>,
  /** `pi/attempts` has some that are neither taken nor hidden. */
  hasAttempts: boolean, stats: Stats, problems: Array<Problem>,
  /** Why a prompt cannot run, if that is known beforehand. */
  blocked?: string,
  /** What closing it would lose. Ask the user first. */
  endWarning?: string,
  /** Model, context used, cost and engine, for a status line. */
  status: string,
  /** Everything above as pairs of a heading and a text, for a person. */
  facts: Array<[string, string]> };

/** `pi/input`, from the server. The answer is the text, or `null`. */
export type InputParams = { title: string, prefill: string };

export type Job = { id: string,
  /** One line. */
  command: string,
  /** The file that gets its output. */
  log: string,
  /** Such as `exit code 1`. Absent while it runs. */
  ending?: string };

export type JobOutput = {
  /** Plain text: the last 2,000 lines or 50 KB. */
  text: string };

export type JobOutputParams = { session: string, jobId: string };

export type JobParams = { session: string,
  /** Default: all. */
  jobId?: string };

export type Kind = "user" | "assistant" | "toolResult" | "bash" | "customMessage" | "system" | "compaction" | "branchSummary" | "modelChange" | "thinkingChange" | "label" | "name" | "contextEdit" | "custom" | "position" | "usage" | "unknown" | "damaged";

export type LabelParams = { session: string, entryId: EntryId,
  /** Absent or empty clears it. */
  label?: string };

export type LeafParams = { session: string,
  /** Default: the position. `""` is the empty conversation. */
  leafId?: EntryId };

export type Level = "info" | "warning" | "error";

export type ListParams = { root?: string,
  /** Every project's sessions. */
  all?: boolean,
  /** Those of every folder and worktree of the root's git repository. */
  repository?: boolean,
  /** Only the archived ones. Otherwise they are left out, unless there is a query. */
  archived?: boolean,
  /** After the others, also those of folders that are gone and that seem to have been this project. */
  moved?: boolean, query?: string, namedOnly?: boolean,
  /** Default `threaded`, which is `relevance` while there is a query. */
  sort?: Sort, offset?: number, limit?: number };

export type Listed = { id: string, path: string, cwd: string, name?: string,
  /** One line of at most 160 characters. */
  firstMessage: string, messageCount: number, created: string,
  /** The time of the last message. */
  modified: string, parentSession?: string,
  /** The name, or else the gist of the first prompt that has one, as one safe line. */
  title: string,
  /** Such as `3h`. */
  age: string,
  /** In the `threaded` order: how many parents are above it, and the connectors to draw. */
  depth: number, prefix: string,
  /** Absent if it is idle, and its last run has ended well. */
  state?: RunState,
  /** How many files have changes that are neither kept nor undone. `pi/list` looks at the 20 latest such sessions. */
  unreviewedFiles?: number,
  /** The state, the jobs and the unreviewed files in a few words. */
  standing?: string, pinned?: boolean, archived?: boolean,
  /** It is listed because of `moved`. */
  moved?: boolean,
  /** With `repository` or `all`: the git branch that its worktree was on at its last message, where that is known. */
  branch?: string,
  /** Its folder, unless that is the root, and its branch, as one safe line. */
  place?: string };

export type ListedPlace = { uri?: string,
  /** From 0. */
  line?: number, message: string,
  /** As in LSP. */
  severity?: number };

export type ListedSecret = { id: string, entryId: EntryId,
  /** The value, masked, and where it stands. */
  text: string, kept: boolean };

export type Listing = { sessions: Array<Listed>, total: number,
  /** How many sessions of the scope are archived. */
  archived: number };

export type LiveItem = {
  /** One line. */
  title: string,
  /** Plain text: the last lines of the output, or the reason. */
  text: string,
  /** Such as `1 min 5 s`, or `in 4 s`. */
  clock: string,
  /** For `pi/background`, if it is a command that can go on as a job. */
  jobId?: string,
  /** It is a long one, and a steering message waits behind it. Offer the background. */
  holdsUpSteering?: boolean };

export type ModelChoice = { provider: string, modelId: string, contextWindow: number, engine: EngineName, current: boolean,
  /** Window, price and engine, in a line. */
  detail: string };

export type ModelRef = { provider: string, modelId: string };

export type Models = { models: Array<ModelChoice>,
  /** Those of the session's model. */
  thinkingLevels: Array<string> };

/** `pi/didChangeModified`, from the client. */
export type ModifiedParams = { uri: string,
  /** It counts for this version of the document alone. */
  version: number, modified: boolean };

export type Moved = { leafId?: EntryId, editorText?: string, restored?: Restored };

export type NameParams = { session: string, name: string };

export type NavigateParams = { session: string, entryId: EntryId,
  /** Present to summarise the branch that is left. */
  summary?: SummaryParams,
  /** The files go to the entry too. If they cannot, the conversation stays. */
  restoreFiles?: boolean, conflicts?: Conflicts };

export type NewParams = { root?: string, name?: string, ephemeral?: boolean };

export type NextHunk = {
  /** Absent if no file that is there has a hunk. */
  path?: string, line: number,
  /** From 1. */
  number: number, total: number };

export type NextHunkParams = { session: string,
  /** With `line`, where the cursor is. */
  path?: string, line?: number, backwards?: boolean,
  /** Going forwards, one that starts on that line counts. */
  inclusive?: boolean };

export type NoParams = Record<symbol, never>;

/** What the user chose for pitree itself: by flag, or in the editor's user-level settings. */
export type Options = {
  /** Default `auto`. */
  engine?: EngineChoice,
  /** Whether a shell command, an unknown tool, or a write outside the root or to a file that other programs run, asks first. Default true. */
  approvals?: boolean,
  /** Commands run confined, and do not ask. All else that would reach outside the project asks then, whatever `approvals` says. */
  sandbox?: boolean,
  /** Sessions can be read and arranged, but no model, tool or Pi runs. */
  restricted?: boolean,
  /** Whether turns get checkpoints. Default true, unless Pi's settings turn them off. */
  checkpoints?: boolean,
  /** How long runs and jobs go on with no client. Default 0. */
  outliveSeconds?: number,
  /** Overrides Pi's saved trust in every project. */
  trustProject?: boolean,
  /** Projects in these folders are trusted. */
  trustedFolders?: Array<string>, sessionDir?: string,
  /** `provider/id`, or a part of an id, for new sessions. `:level` after it sets the thinking level. */
  model?: string,
  /** As Pi's `--tools`: names and patterns that replace the default tools, or `+name` and `-name`. */
  tools?: Array<string>,
  /** Default: `pi` on PATH. */
  piPath?: string,
  /** Default `https://api.github.com`. */
  githubApiUrl?: string,
  /** A page that shows a gist; `{id}` stands for the gist's id. */
  shareViewerUrl?: string };

export type Outline = { items: Array<OutlineItem>, filter: Filter,
  /** For `reveal`, from the top down. */
  path: Array<string> };

export type OutlineItem = {
  /** Stable while the session grows. An entry's key is its id. */
  key: string,
  /** Absent for a group. */
  entry?: TreeEntry,
  /** What a group covers. */
  title?: string, detail?: string,
  /** It starts a branch off the list that it is in. */
  branch: boolean,
  /** How many entries are inside it. */
  size: number };

export type OutlineParams = { session: string, filter?: Filter, query?: string,
  /** One item for each turn, summary and compaction, with its steps inside. */
  turns?: boolean,
  /** An entry to show whatever the filter. */
  also?: EntryId,
  /** As in `pi/tree`. */
  hidden?: boolean,
  /** The key of the item whose children are wanted. Default: the top. */
  parent?: string,
  /** Also give the keys that lead to this entry, or to the position for `""`. */
  reveal?: EntryId };

export type Part = { kind: PartKind,
  /** One line. A part with a title can be folded. */
  title?: string, markdown: string,
  /** For the user's own words: these, to show as they are. `markdown` has them in a code block if it would change them. */
  typed?: string, folded: boolean,
  /** The file that a tool worked on, as an absolute path, and the line from 1. */
  path?: string, line?: number };

export type PartKind = "text" | "thinking" | "tool" | "summary" | "image" | "error";

export type Passage = { id: EntryId, kind: Kind,
  /** The speaker. Absent where the one before goes on. */
  heading?: string, time: string, label?: string, status?: Status, context?: ContextStatus, parts: Array<Part>,
  /** The heading and all parts as one text. */
  markdown: string,
  /** When asked for. It has no script, no remote content, and only web and mail links. */
  html?: string };

export type PathParams = { path: string,
  /** Show this entry rather than the end of the active branch. */
  entryId?: EntryId,
  /** Show the whole turn of that entry, with its changes. */
  turn?: boolean,
  /** Show the part of that entry where this matches. */
  query?: string };

export type Peek = { markdown: string,
  /** The first text that `query` matches in the Markdown, for a view to scroll to. */
  match?: string };

export type Pending = {
  /** With the sum of all turns. */
  files: Array<FileChange>,
  /** The newest first. */
  turns: Array<PendingTurn>, hunks: number,
  /** Whether an undo without a scope has work. It means the latest turn that changed files, which may be settled. */
  canUndo: boolean, canRedo: boolean,
  /** Those that the next prompt sends. */
  comments: Array<Comment> };

export type PendingTurn = {
  /** Its prompt. */
  entryId: EntryId, title: string, files: Array<FileChange> };

/** Diagnostics, or a quickfix list. */
export type PlaceList = {
  /** Such as `problems`. */
  title: string, places: Array<ListedPlace> };

export type Position = { line: number, character: number };

export type PreviousSession = {
  /** Absent if it was ephemeral. */
  path?: string, name?: string };

export type Problem = {
  /** From 1; 0 is the file as a whole. */
  line: number, message: string };

export type ProjectStatus = {
  /** Those that have a `state`, jobs or unreviewed changes. What needs the user most comes first. */
  sessions: Array<SessionStatus> };

export type PromptParams = { session: string, text: string,
  /** The leaf that the user was looking at; `""` for an empty conversation. Default: the position. A prompt that is queued behind a run follows that run instead. */
  leafId?: EntryId, attachments?: Array<Attachment>,
  /** The draft that it was sent from. It is removed once the prompt is recorded, and otherwise given back. */
  draftId?: string };

export type Question = { id: string,
  /** Absent if an extension of Pi's asks outside a run. */
  run?: RunId, kind: QuestionKind, sessionTitle: string, message: string,
  /** The whole command or path, which may have many lines. */
  detail?: string,
  /** What the user should know of the options. Show it with them. */
  note?: string,
  /** Empty for `text`. For `command` and `write`, the first allows just this one call. */
  options: Array<string>,
  /** The option with which the user gives a reason. */
  reasonOption?: string, prefill?: string };

export type QuestionKind = "command" | "write" | "choice" | "text";

export type Range = { start: Position, end: Position };

export type Redaction = {
  /** For the header, the session's id. */
  entryId: EntryId,
  /** What it looked like, such as `GitHub token`. */
  kind: string,
  /** `text`, `tool arguments` or `tool output`. */
  place: string };

/** A request that gets past an error. Ask the user first, with the error's message. */
export type Remedy = {
  /** For the button. */
  title: string, method: string, params: Record<string, unknown>,
  /** Whether to send the failed request again afterwards. If the remedy gives another session, send it there. */
  retry: boolean,
  /** A second way, to offer beside this one. */
  other?: Remedy };

export type RenameParams = { path: string, name: string };

export type RenderParams = { markdown: string };

export type Rendered = { html: string };

export type ReopenParams = { root?: string,
  /** What the client showed before the server was restarted. */
  previous?: PreviousSession,
  /** Where the editor leaves text that no server has taken. If it is there, its texts become drafts, and it is removed. */
  draftFile?: string };

export type RepairParams = { path: string,
  /** The project of a file that has lost its header. */
  root?: string };

export type Repaired = {
  /** What was wrong with the original. */
  mended: Array<Problem>,
  /** The handle for other requests. */
  session: string,
  /** Grows with each change of this `Info`. Of two, the one with the higher counts. */
  revision: number, id: string,
  /** Absent for an ephemeral session. The file appears with the first message. */
  path?: string, cwd: string,
  /** The root that it belongs to: its own folder if that is open, or else the one that it was opened from. */
  rootPath: string, name?: string,
  /** The name, or else the gist of the first prompt that has one, as one safe line. */
  title: string,
  /** It has a file. */
  saved: boolean,
  /** It was made only because its root had no session, and nothing was put into it. */
  standIn: boolean, pinned: boolean, archived: boolean, hiddenBranches: number, leafId?: EntryId,
  /** The entry whose files the project has, while those are not the position's. */
  filesAt?: EntryId, canUndoRestore: boolean,
  /** The model of the next request. */
  model?: ModelRef, thinkingLevel: string,
  /** Those of the model. */
  thinkingLevels: Array<string>, engine: EngineName,
  /** Why `auto` does not use the Pi that is installed. */
  engineNote?: string, running: boolean, run?: RunId,
  /** What it is doing, in a line. */
  activity?: string,
  /** What it waits to be told, oldest first. */
  questions: Array<Question>,
  /** What is streaming, and the commands and the retry that the session waits for. */
  soFar: SoFar,
  /** The prompts behind the run, oldest first. */
  waiting: Array<WaitingMessage>,
  /** Another editor, or a shell, has the run, so it does not depend on this client. */
  runsElsewhere: boolean,
  /** `pi/leaveRunning` holds for the run, and for all that waits behind it. */
  leftRunning: boolean, jobs: Array<Job>,
  /** They do not count as `running`, and hold no prompt up. */
  runningAttempts: Array<RunningAttempt>,
  /** `pi/attempts` has some that are neither taken nor hidden. */
  hasAttempts: boolean, stats: Stats, problems: Array<Problem>,
  /** Why a prompt cannot run, if that is known beforehand. */
  blocked?: string,
  /** What closing it would lose. Ask the user first. */
  endWarning?: string,
  /** Model, context used, cost and engine, for a status line. */
  status: string,
  /** Everything above as pairs of a heading and a text, for a person. */
  facts: Array<[string, string]> };

export type RestoreParams = { session: string, entryId: EntryId,
  /** Only these files and folders. */
  paths?: Array<string>, dryRun?: boolean,
  /** Show the user what would change, and write only what they choose. */
  ask?: boolean, conflicts?: Conflicts,
  /** All captured files become as the checkpoint has them, whoever changed them. */
  exact?: boolean };

export type Restored = {
  /** What is written, from the files as they are now. A dry run with no choice counts conflicts as overwritten. */
  files: Array<FileChange>,
  /** The files whose hand edits cannot be merged. */
  conflicts: Array<string>,
  /** Left alone, for the reasons that `message` gives. */
  skipped: Array<string>,
  /** The files that differ from the entry's afterwards, and that a restore with `exact` would write. */
  differing: Array<string>,
  /** The ignored files that are not as at the entry, and that a restore of their `paths` would bring back. */
  ignored: Array<string>,
  /** What was done and what was left, for the user. */
  message: string };

export type ResumeParams = { root?: string,
  /** A path or the start of an id. Default: what the server's flags select, or else the latest. */
  target?: string };

/** The scope is what passes all of `entryId`, `paths` and `hunks`. With none of them and without `all`, it is the latest turn on the active branch that changed files. */
export type ReviewParams = { session: string,
  /** False keeps the changes; true takes them back. */
  undo: boolean,
  /** Any entry of the turn. */
  entryId?: EntryId, paths?: Array<string>,
  /** Their ids. */
  hunks?: Array<string>, all?: boolean,
  /** Without `entryId`: only the latest turn that changed files, also with `paths` or `hunks`. */
  latest?: boolean };

export type Reviewed = {
  /** Those with changes that were kept, undone or redone. */
  files: Array<string>,
  /** What was done, for the user. */
  message: string };

export type Row = {
  /** The nearest ancestor that is shown. */
  parentId?: EntryId, depth: number,
  /** The connectors that go before the marker. */
  prefix: string,
  /** `◆` the position, `◇` above a position that is hidden, `●` the active path, `○` elsewhere. */
  marker: string,
  /** How many rows this one hides, when it is folded. */
  folded?: number, segment: Segment, id: EntryId,
  /** What the row stands for, to give as an `entryId`. With `turns`, that of a prompt names its whole turn. */
  target: EntryId, kind: Kind,
  /** Who or what speaks, in a word. Empty for a tool result, whose text names the call. */
  role: string,
  /** One line, free of control characters. */
  text: string, status?: Status,
  /** On the path to the position. */
  active: boolean,
  /** The position, or its nearest ancestor that is shown. */
  current: boolean,
  /** With `current`: this is not the position, which is hidden below it. */
  positionBelow?: boolean,
  /** The files are here, or at a hidden entry below, and not at the position. */
  files?: boolean,
  /** It is on a branch that the user has hidden. */
  hidden?: boolean, label?: string, labelTime?: string,
  /** `labelTime`, short and in local time. */
  labelTimeText?: string, time: string, model?: string, cost?: number, context?: ContextStatus,
  /** With `turns`, for a prompt, a summary or a compaction. `status` and `cost` are then the turn's. */
  turn?: TurnSummary,
  /** With `turns`, for a step: the row that it folds into. */
  turnId?: EntryId };

/** No two runs share one. */
export type RunId = number;

export type RunState = "waiting" | "running" | "failed" | "cutOff";

export type RunningAttempt = { start: AttemptStart,
  /** As its questions name it. */
  run: RunId,
  /** Its latest entry in the session. */
  leafId?: EntryId,
  /** What it is doing, in a line. */
  activity: string };

export type SaveDraftParams = { session: string,
  /** The server's, or any unique text. A replacement or a label needs none. */
  id?: string,
  /** Blank removes the draft. */
  text: string,
  /** Default `prompt`. */
  place?: DraftPlace,
  /** What a replacement or a label is for. */
  entryId?: EntryId };

export type SearchParams = { query: string, root?: string, all?: boolean, repository?: boolean, offset?: number,
  /** Default 100. Newer sessions come first. */
  limit?: number };

export type SecretList = { values: Array<ListedSecret>, message: string };

export type SecretsParams = { session: string,
  /** The id of a value to keep in the project's exports, or to redact again. */
  keep?: string,
  /** A value to redact in them. */
  add?: string,
  /** Shows the user the list, to keep and add values until they close it. */
  ask?: boolean };

/** A run of rows with no fork in it. */
export type Segment = {
  /** Its first row, which is the one to fold. */
  id: EntryId, start: number,
  /** The index after its last row. */
  end: number };

export type SelectParams = { session: string, entryId: EntryId,
  /** Default `ask`. */
  files?: FilesFollow };

/** `capabilities.experimental.pitree` in the result of `initialize`. */
export type ServerFeatures = { version: number, thinkingLevels: Array<string>, filters: Array<Filter>, formats: Array<Format> };

export type SessionParams = { session: string };

export type SessionStatus = {
  /** What it is doing, or why it has failed. */
  detail?: string, questions: Array<Question>, jobs: Array<Job>, id: string, path: string, cwd: string, name?: string,
  /** One line of at most 160 characters. */
  firstMessage: string, messageCount: number, created: string,
  /** The time of the last message. */
  modified: string, parentSession?: string,
  /** The name, or else the gist of the first prompt that has one, as one safe line. */
  title: string,
  /** Such as `3h`. */
  age: string,
  /** In the `threaded` order: how many parents are above it, and the connectors to draw. */
  depth: number, prefix: string,
  /** Absent if it is idle, and its last run has ended well. */
  state?: RunState,
  /** How many files have changes that are neither kept nor undone. `pi/list` looks at the 20 latest such sessions. */
  unreviewedFiles?: number,
  /** The state, the jobs and the unreviewed files in a few words. */
  standing?: string, pinned?: boolean, archived?: boolean,
  /** It is listed because of `moved`. */
  moved?: boolean,
  /** With `repository` or `all`: the git branch that its worktree was on at its last message, where that is known. */
  branch?: string,
  /** Its folder, unless that is the root, and its branch, as one safe line. */
  place?: string };

export type SetModelParams = { session: string, provider: string, modelId: string };

export type SetThinkingParams = { session: string, level: string };

export type Shared = {
  /** Where it can be read as a page. */
  url: string,
  /** Where it can be deleted. */
  gistUrl: string, redactions: number };

export type ShelveParams = { paths: Array<string>,
  /** Unpin them, or bring them back from the archive. */
  undo?: boolean };

export type Shelved = {
  /** How many were not so already. */
  changed: number, message: string };

export type Side = { entryId: EntryId, title: string, prompts: Array<string>, lastAnswer?: string, changedFiles: Array<string>, tokens: number, cost: number,
  /** All of the above under the same headings on both sides, for a diff view. */
  markdown: string };

/** `text` and `thinking` events add to it, and a `live` event replaces its list. */
export type SoFar = { text: string, thinking: string, live: Array<LiveItem> };

export type Sort = "threaded" | "recent" | "relevance";

/** Over every branch, as Pi's `/session` counts. */
export type Stats = { entries: number, totalMessages: number, userMessages: number, assistantMessages: number, toolCalls: number, toolResults: number, tokens: Tokens,
  /** In US dollars. */
  cost: number, context: Fullness };

export type Status = "failed" | "aborted";

export type StatusParams = { root?: string,
  /** Of every project. */
  all?: boolean };

export type SteerAttemptParams = { session: string, number: number, text: string };

export type StopParams = { session: string,
  /** Its attempts too. */
  withAttempts?: boolean };

export type StopReason = "stop" | "length" | "toolUse" | "error" | "aborted";

export type SubmitParams = {
  /** During a run, a prompt goes to the model at the next step. Default: it waits until the run ends. */
  steer?: boolean, session: string, text: string,
  /** The leaf that the user was looking at; `""` for an empty conversation. Default: the position. A prompt that is queued behind a run follows that run instead. */
  leafId?: EntryId, attachments?: Array<Attachment>,
  /** The draft that it was sent from. It is removed once the prompt is recorded, and otherwise given back. */
  draftId?: string };

export type Submitted = {
  /** What a command has done, for the user. */
  message?: string,
  /** A command that only the client can carry out. Nothing has been done yet. */
  action?: ClientAction, leafId?: EntryId,
  /** The prompt of the turn that the run ended in. */
  promptId?: EntryId,
  /** The prompt that began the run, if steering has made that another one. */
  firstPromptId?: EntryId, stopReason: StopReason,
  /** With `error`, and with `length` if nothing was said. */
  errorMessage?: string };

export type SummaryParams = { instructions?: string };

export type TakeBackParams = { session: string,
  /** One of `Info.waiting`. Default: the last. */
  id?: RunId };

export type TakeHunkParams = { session: string, baseId: EntryId, entryId: EntryId, path: string,
  /** Among the `hunks` that `pi/fileDiff` gives for the same three. */
  index: number,
  /** The file gets the lines of `baseId`, and otherwise those of `entryId`. */
  fromBase: boolean };

export type TakeParams = { session: string, number: number, conflicts?: Conflicts };

export type TakenBack = {
  /** If it was sent from a draft: the one that has its text now, to put into the box. */
  draft?: Draft, id: RunId,
  /** As it was typed. */
  text: string,
  /** It goes to the model at the run's next step, rather than after the run. */
  steer: boolean };

export type Tokens = { input: number, output: number, cacheRead: number, cacheWrite: number, total: number };

export type Transcript = { entries: Array<Passage>, total: number, offset: number,
  /** The last entry of the turn, if `turn` has led on to that. */
  endId?: EntryId,
  /** The first text that `query` matches in the leaf's passage, for a view to scroll to. */
  match?: string };

export type TranscriptParams = { session: string, leafId?: EntryId,
  /** If `leafId` is a prompt, go on to the end of its turn, and list its changes under the prompt. */
  turn?: boolean,
  /** For `match`. */
  query?: string,
  /** Negative counts back from the leaf. */
  offset?: number, limit?: number, html?: boolean };

export type Tree = { rows: Array<Row>, total: number,
  /** The index of the first row given. */
  offset: number, filter: Filter,
  /** The index of the row that `around` names, or of its nearest ancestor that is shown. */
  index?: number };

/** What any tree shows of an entry. */
export type TreeEntry = { id: EntryId,
  /** What the row stands for, to give as an `entryId`. With `turns`, that of a prompt names its whole turn. */
  target: EntryId, kind: Kind,
  /** Who or what speaks, in a word. Empty for a tool result, whose text names the call. */
  role: string,
  /** One line, free of control characters. */
  text: string, status?: Status,
  /** On the path to the position. */
  active: boolean,
  /** The position, or its nearest ancestor that is shown. */
  current: boolean,
  /** With `current`: this is not the position, which is hidden below it. */
  positionBelow?: boolean,
  /** The files are here, or at a hidden entry below, and not at the position. */
  files?: boolean,
  /** It is on a branch that the user has hidden. */
  hidden?: boolean, label?: string, labelTime?: string,
  /** `labelTime`, short and in local time. */
  labelTimeText?: string, time: string, model?: string, cost?: number, context?: ContextStatus,
  /** With `turns`, for a prompt, a summary or a compaction. `status` and `cost` are then the turn's. */
  turn?: TurnSummary,
  /** With `turns`, for a step: the row that it folds into. */
  turnId?: EntryId };

export type TreeParams = { session: string,
  /** Default: Pi's `treeFilterMode`. */
  filter?: Filter, query?: string,
  /** One row for each turn, summary and compaction. */
  turns?: boolean,
  /** With `turns`: an entry of each turn whose steps are wanted too, or `""` for the position's. */
  unfolded?: Array<EntryId>,
  /** An entry to show whatever the filter. */
  also?: EntryId,
  /** Show the hidden branches too. So do a query, the filter `all`, and an `also` that is on one. */
  hidden?: boolean,
  /** Rows whose descendants are hidden. */
  folded?: Array<EntryId>, offset?: number,
  /** Default: all rows. */
  limit?: number,
  /** Instead of `offset`: centre the page on this entry, or on the position for `""`. */
  around?: EntryId };

export type TryParams = { session: string,
  /** One to eight. */
  attempts: Array<AttemptWish>,
  /** A shell command for each copy at its end. It is remembered for the project, and `""` is none. Default: the last. */
  check?: string,
  /** They begin where selecting this entry leads, with its files. Default: at the position, with the files as they are. */
  entryId?: EntryId };

export type Turn = { promptId: EntryId, prompt: string,
  /** The texts of all its replies, as Markdown. */
  answer: string,
  /** Its last entry. */
  leafId: EntryId };

export type TurnParams = { session: string,
  /** Any entry of the turn. */
  entryId: EntryId,
  /** Only these files and folders. */
  paths?: Array<string>, dryRun?: boolean,
  /** Show the user what would change, and write only what they choose. */
  ask?: boolean, conflicts?: Conflicts };

/** What a row of the turn view says of its whole turn. */
export type TurnSummary = {
  /** Where to continue after it. */
  endId: EntryId,
  /** How many rows it unfolds to. */
  steps: number,
  /** In `pi/tree` those rows follow it. In `pi/outline` it is best shown unfolded. */
  open: boolean,
  /** The position is in it. */
  hasPosition: boolean,
  /** How many branches without a prompt begin among its steps. */
  branches: number,
  /** The first few of its steps' labels. */
  labels: Array<string>,
  /** How many files it changed, and their lines, as `pi/changes` has them. */
  files: number, added: number, removed: number,
  /** What it did to git's HEAD, such as `pulled, committed` or `switched to main`. */
  git?: string,
  /** Why it has no checkpoint, so that its files cannot be restored. */
  noCheckpoint?: string,
  /** Set with that, unless no turn of the session was ever recorded and a mark would stand on every row. */
  marked?: boolean,
  /** `14:03`, in local time. */
  clock: string,
  /** `Thu 20 Nov 2025`, unless the turn before it in the list has the same. */
  day?: string };

export type UndoParams = { session: string, conflicts?: Conflicts };

export type UndoRestoreParams = { session: string, dryRun?: boolean, conflicts?: Conflicts };

export type WaitingMessage = { id: RunId,
  /** As it was typed. */
  text: string,
  /** It goes to the model at the run's next step, rather than after the run. */
  steer: boolean };

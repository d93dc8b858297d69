---@meta
--- Generated from server/api by `UPDATE=1 cargo test`.

---@class pitree.AnswerParams
---@field session string
---@field question string
---@field answer? string
---@field reason? string

---@class pitree.Answered
---@field leafId? pitree.EntryId
---@field promptId? pitree.EntryId
---@field firstPromptId? pitree.EntryId
---@field stopReason pitree.StopReason
---@field errorMessage? string

---@class pitree.Approvals
---@field rules string[]

---@class pitree.ApprovalsParams
---@field root? string
---@field remove? string

---@class pitree.AskToTryParams
---@field session string
---@field entryId? pitree.EntryId

---@class pitree.AttachParams
---@field session string
---@field attachments? pitree.Attachment[]
---@field image? string
---@field list? pitree.PlaceList

---@class pitree.Attached
---@field items pitree.AttachedItem[]

---@class pitree.AttachedItem
---@field label string
---@field mark string
---@field problem? string

---@class pitree.AttachedParams
---@field session string
---@field text string

---@class pitree.Attachment
---@field uri string
---@field range? pitree.Range
---@field diagnostics? pitree.Diagnostic[]

---@class pitree.AttachmentMarks
---@field text string

---@class pitree.Attempt
---@field number integer
---@field state pitree.AttemptState
---@field promptId? pitree.EntryId
---@field leafId? pitree.EntryId
---@field title string
---@field standing string
---@field facts string
---@field answer? string
---@field error? string
---@field changedFiles string[]
---@field files pitree.FileChange[]
---@field cost integer
---@field seconds integer
---@field check? pitree.CheckResult
---@field taken boolean
---@field hidden boolean

---@class pitree.AttemptParams
---@field session string
---@field number? integer

---@class pitree.AttemptStart
---@field number integer
---@field batch integer
---@field startId? pitree.EntryId
---@field began integer
---@field prompt string
---@field model? string
---@field checkCommand? string

---@alias pitree.AttemptState "running" | "finished" | "stopped" | "failed" | "cutOff"

---@class pitree.AttemptWish
---@field text string
---@field model? string
---@field thinking? string

---@class pitree.Attempts
---@field attempts pitree.Attempt[]

---@class pitree.AttemptsParams
---@field session string
---@field all? boolean

---@class pitree.AutoNameParams
---@field session string
---@field model? string

---@class pitree.Blame
---@field ranges pitree.BlameRange[]

---@class pitree.BlameParams
---@field uri string
---@field text? string
---@field repository? boolean

---@class pitree.BlameRange
---@field start integer
---@field end integer
---@field path string
---@field sessionTitle string
---@field entryId pitree.EntryId
---@field promptId pitree.EntryId
---@field prompt string
---@field time string
---@field timeText string

---@class pitree.Branch
---@field entryId pitree.EntryId
---@field text string
---@field detail string
---@field current boolean

---@class pitree.Branches
---@field branches pitree.Branch[]

---@class pitree.BranchesParams
---@field session string
---@field except? pitree.EntryId

---@class pitree.Busy
---@field sessions pitree.Info[]

---@class pitree.Candidate
---@field id string
---@field path string

---@class pitree.Changed
---@field tree boolean
---@field transcript boolean
---@field pending boolean

---@class pitree.Changes
---@field files pitree.FileChange[]
---@field exact boolean
---@field title string
---@field note? string

---@class pitree.ChangesParams
---@field session string
---@field entryId pitree.EntryId
---@field baseId? pitree.EntryId

---@class pitree.CheckResult
---@field command string
---@field passed boolean
---@field entryId pitree.EntryId

---@class pitree.ChooseParams
---@field title string
---@field options string[]
---@field safe string
---@field plan? pitree.Restored

---@class pitree.ClientAction
---@field command string
---@field argument? string

---@class pitree.ClientFeatures
---@field questions? boolean
---@field choices? boolean

---@class pitree.Comment
---@field id string
---@field path string
---@field start integer
---@field end integer
---@field text string

---@class pitree.CommentParams
---@field session string
---@field text string
---@field id? string
---@field path? string
---@field start? integer
---@field end? integer
---@field fileText? string
---@field beforeText? string

---@class pitree.Comments
---@field comments pitree.Comment[]

---@class pitree.CommitMessageParams
---@field session string
---@field entryIds? pitree.EntryId[]

---@class pitree.CommitParams
---@field session string
---@field entryIds? pitree.EntryId[]
---@field message? string
---@field dryRun? boolean

---@class pitree.Committed
---@field commit? string
---@field files pitree.FileChange[]
---@field template? string
---@field message string

---@class pitree.CompactParams
---@field session string
---@field instructions? string
---@field model? string
---@field keepFrom? pitree.EntryId

---@class pitree.Compacted
---@field entryId pitree.EntryId
---@field firstKeptEntryId pitree.EntryId
---@field tokensBefore integer
---@field message string

---@class pitree.CompareParams
---@field session string
---@field leftId pitree.EntryId
---@field rightId? pitree.EntryId

---@class pitree.Comparison
---@field ancestorId? pitree.EntryId
---@field left pitree.Side
---@field right pitree.Side

---@class pitree.CompleteParams
---@field session string
---@field text string
---@field explicit? boolean

---@class pitree.Completion
---@field text string
---@field kind pitree.CompletionKind
---@field detail string
---@field goesOn boolean

---@alias pitree.CompletionKind "command" | "argument" | "file" | "folder"

---@class pitree.Completions
---@field typed string
---@field items pitree.Completion[]
---@field incomplete boolean

---@alias pitree.Conflicts "keep" | "overwrite"

---@class pitree.Context
---@field messages any[]
---@field model? pitree.ModelRef
---@field thinkingLevel string

---@class pitree.ContextItem
---@field entryId? pitree.EntryId
---@field kind pitree.Kind
---@field role string
---@field text string
---@field tokens integer
---@field tokensText string
---@field context? pitree.ContextStatus
---@field editable boolean
---@field wouldSummarize boolean

---@alias pitree.ContextStatus "summarized" | "omitted" | "replaced"

---@class pitree.ContextView
---@field items pitree.ContextItem[]
---@field fullness pitree.Fullness
---@field bar string
---@field compaction string
---@field compactable boolean

---@class pitree.ContextViewParams
---@field session string
---@field keepFrom? pitree.EntryId

---@class pitree.DeleteParams
---@field paths string[]
---@field permanent? boolean

---@class pitree.Deleted
---@field trashed boolean

---@class pitree.Departure
---@field offerSummary boolean
---@field leftBehind integer
---@field changedFiles string[]
---@field restore? pitree.Restored

---@class pitree.Diagnostic
---@field range pitree.Range
---@field message string
---@field severity? integer

---@class pitree.DidChange
---@field session string
---@field info pitree.Info
---@field changed pitree.Changed

---@class pitree.DiffHunk
---@field beforeStart integer
---@field beforeEnd integer
---@field start integer
---@field end integer

---@class pitree.Draft
---@field id string
---@field text string

---@alias pitree.DraftPlace "prompt" | "aside" | "sent" | "inline" | "replacement" | "label"

---@class pitree.Drafts
---@field session string
---@field revision integer
---@field current pitree.Draft
---@field aside pitree.Draft[]
---@field waiting pitree.Draft[]
---@field offered? pitree.Draft

---@class pitree.EditContextParams
---@field session string
---@field entryId pitree.EntryId
---@field replacement? string
---@field restore? boolean

---@alias pitree.EngineChoice "auto" | "builtin" | "pi"

---@alias pitree.EngineName "builtin" | "pi"

---@class pitree.Entry
---@field entry any
---@field markdown string
---@field text string
---@field replacement? string
---@field replacementDraft? string
---@field labelDraft? string

---@alias pitree.EntryId string

---@class pitree.EntryParams
---@field session string
---@field entryId pitree.EntryId

---@class pitree.ErrorData
---@field kind pitree.ErrorKind
---@field candidates? pitree.Candidate[]
---@field path? string
---@field files? string[]
---@field remedy? pitree.Remedy

---@alias pitree.ErrorKind "invalidParams" | "notFound" | "ambiguous" | "notASession" | "io" | "busy" | "noModel" | "model" | "nothingToDo" | "exists" | "noTrash" | "wrongFolder" | "restricted" | "damaged" | "engine" | "config" | "share" | "git" | "noCheckpoint" | "conflict" | "cancelled" | "internal"

---@class pitree.ExportParams
---@field session string
---@field format? pitree.Format
---@field path? string
---@field redact? boolean
---@field overwrite? boolean

---@class pitree.Exported
---@field path string
---@field redactions integer
---@field redacted pitree.Redaction[]
---@field message string

---@class pitree.FileAt
---@field text? string
---@field binary? boolean

---@class pitree.FileAtParams
---@field session string
---@field entryId pitree.EntryId
---@field path string

---@class pitree.FileChange
---@field path string
---@field status pitree.FileStatus
---@field added integer
---@field removed integer
---@field shared? boolean

---@class pitree.FileDiffParams
---@field session string
---@field entryId pitree.EntryId
---@field baseId? pitree.EntryId
---@field path string

---@alias pitree.FileStatus "added" | "modified" | "deleted"

---@class pitree.FileTexts
---@field before? string
---@field after? string
---@field binary boolean
---@field hunks pitree.DiffHunk[]

---@alias pitree.FilesFollow "ask" | "always" | "never"

---@alias pitree.Filter "default" | "no-tools" | "user-only" | "labeled-only" | "all"

---@class pitree.ForkParams
---@field session string
---@field entryId pitree.EntryId
---@field files? pitree.FilesFollow

---@class pitree.ForkTreeParams
---@field session string
---@field root? string
---@field withoutHidden? boolean

---@class pitree.Forked
---@field editorText? string
---@field restored? pitree.Restored
---@field session string
---@field revision integer
---@field id string
---@field path? string
---@field cwd string
---@field rootPath string
---@field name? string
---@field title string
---@field saved boolean
---@field standIn boolean
---@field pinned boolean
---@field archived boolean
---@field hiddenBranches integer
---@field leafId? pitree.EntryId
---@field filesAt? pitree.EntryId
---@field canUndoRestore boolean
---@field model? pitree.ModelRef
---@field thinkingLevel string
---@field thinkingLevels string[]
---@field engine pitree.EngineName
---@field engineNote? string
---@field running boolean
---@field run? pitree.RunId
---@field activity? string
---@field questions pitree.Question[]
---@field soFar pitree.SoFar
---@field waiting pitree.WaitingMessage[]
---@field runsElsewhere boolean
---@field leftRunning boolean
---@field jobs pitree.Job[]
---@field runningAttempts pitree.RunningAttempt[]
---@field hasAttempts boolean
---@field stats pitree.Stats
---@field problems pitree.Problem[]
---@field blocked? string
---@field endWarning? string
---@field status string
---@field facts string[][]

---@alias pitree.Format "html" | "markdown" | "jsonl"

---@class pitree.FoundSession
---@field root? string
---@field path string
---@field message string

---@class pitree.Fullness
---@field tokens integer
---@field window? integer
---@field percent? integer

---@class pitree.HideParams
---@field session string
---@field entryId? pitree.EntryId
---@field undo? boolean

---@class pitree.History
---@field prompts string[]

---@class pitree.HistoryParams
---@field session string
---@field query? string
---@field limit? integer

---@class pitree.Hit
---@field path string
---@field entryId pitree.EntryId
---@field snippet string
---@field role string
---@field title string
---@field age string
---@field place? string
---@field archived? boolean

---@class pitree.Hits
---@field hits pitree.Hit[]
---@field more boolean

---@class pitree.Hunk
---@field id string
---@field entryId pitree.EntryId
---@field start integer
---@field end integer
---@field removed string[]
---@field whiteSpace? string
---@field conflict? boolean
---@field onDiskOnly? boolean

---@class pitree.Hunks
---@field hunks pitree.Hunk[]
---@field before? string
---@field comments pitree.Comment[]

---@class pitree.HunksParams
---@field session string
---@field path string
---@field text? string
---@field withBefore? boolean

---@class pitree.Info
---@field session string
---@field revision integer
---@field id string
---@field path? string
---@field cwd string
---@field rootPath string
---@field name? string
---@field title string
---@field saved boolean
---@field standIn boolean
---@field pinned boolean
---@field archived boolean
---@field hiddenBranches integer
---@field leafId? pitree.EntryId
---@field filesAt? pitree.EntryId
---@field canUndoRestore boolean
---@field model? pitree.ModelRef
---@field thinkingLevel string
---@field thinkingLevels string[]
---@field engine pitree.EngineName
---@field engineNote? string
---@field running boolean
---@field run? pitree.RunId
---@field activity? string
---@field questions pitree.Question[]
---@field soFar pitree.SoFar
---@field waiting pitree.WaitingMessage[]
---@field runsElsewhere boolean
---@field leftRunning boolean
---@field jobs pitree.Job[]
---@field runningAttempts pitree.RunningAttempt[]
---@field hasAttempts boolean
---@field stats pitree.Stats
---@field problems pitree.Problem[]
---@field blocked? string
---@field endWarning? string
---@field status string
---@field facts string[][]

---@class pitree.InputParams
---@field title string
---@field prefill string

---@class pitree.Job
---@field id string
---@field command string
---@field log string
---@field ending? string

---@class pitree.JobOutput
---@field text string

---@class pitree.JobOutputParams
---@field session string
---@field jobId string

---@class pitree.JobParams
---@field session string
---@field jobId? string

---@alias pitree.Kind "user" | "assistant" | "toolResult" | "bash" | "customMessage" | "system" | "compaction" | "branchSummary" | "modelChange" | "thinkingChange" | "label" | "name" | "contextEdit" | "custom" | "position" | "usage" | "unknown" | "damaged"

---@class pitree.LabelParams
---@field session string
---@field entryId pitree.EntryId
---@field label? string

---@class pitree.LeafParams
---@field session string
---@field leafId? pitree.EntryId

---@alias pitree.Level "info" | "warning" | "error"

---@class pitree.ListParams
---@field root? string
---@field all? boolean
---@field repository? boolean
---@field archived? boolean
---@field moved? boolean
---@field query? string
---@field namedOnly? boolean
---@field sort? pitree.Sort
---@field offset? integer
---@field limit? integer

---@class pitree.Listed
---@field id string
---@field path string
---@field cwd string
---@field name? string
---@field firstMessage string
---@field messageCount integer
---@field created string
---@field modified string
---@field parentSession? string
---@field title string
---@field age string
---@field depth integer
---@field prefix string
---@field state? pitree.RunState
---@field unreviewedFiles? integer
---@field standing? string
---@field pinned? boolean
---@field archived? boolean
---@field moved? boolean
---@field branch? string
---@field place? string

---@class pitree.ListedPlace
---@field uri? string
---@field line? integer
---@field message string
---@field severity? integer

---@class pitree.ListedSecret
---@field id string
---@field entryId pitree.EntryId
---@field text string
---@field kept boolean

---@class pitree.Listing
---@field sessions pitree.Listed[]
---@field total integer
---@field archived integer

---@class pitree.LiveItem
---@field title string
---@field text string
---@field clock string
---@field jobId? string
---@field holdsUpSteering? boolean

---@class pitree.ModelChoice
---@field provider string
---@field modelId string
---@field contextWindow integer
---@field engine pitree.EngineName
---@field current boolean
---@field detail string

---@class pitree.ModelRef
---@field provider string
---@field modelId string

---@class pitree.Models
---@field models pitree.ModelChoice[]
---@field thinkingLevels string[]

---@class pitree.ModifiedParams
---@field uri string
---@field version integer
---@field modified boolean

---@class pitree.Moved
---@field leafId? pitree.EntryId
---@field editorText? string
---@field restored? pitree.Restored

---@class pitree.NameParams
---@field session string
---@field name string

---@class pitree.NavigateParams
---@field session string
---@field entryId pitree.EntryId
---@field summary? pitree.SummaryParams
---@field restoreFiles? boolean
---@field conflicts? pitree.Conflicts

---@class pitree.NewParams
---@field root? string
---@field name? string
---@field ephemeral? boolean

---@class pitree.NextHunk
---@field path? string
---@field line integer
---@field number integer
---@field total integer

---@class pitree.NextHunkParams
---@field session string
---@field path? string
---@field line? integer
---@field backwards? boolean
---@field inclusive? boolean

---@alias pitree.NoParams table

---@class pitree.Outline
---@field items pitree.OutlineItem[]
---@field filter pitree.Filter
---@field path string[]

---@class pitree.OutlineItem
---@field key string
---@field entry? pitree.TreeEntry
---@field title? string
---@field detail? string
---@field branch boolean
---@field size integer

---@class pitree.OutlineParams
---@field session string
---@field filter? pitree.Filter
---@field query? string
---@field turns? boolean
---@field also? pitree.EntryId
---@field hidden? boolean
---@field parent? string
---@field reveal? pitree.EntryId

---@class pitree.Part
---@field kind pitree.PartKind
---@field title? string
---@field markdown string
---@field typed? string
---@field folded boolean
---@field path? string
---@field line? integer

---@alias pitree.PartKind "text" | "thinking" | "tool" | "summary" | "image" | "error"

---@class pitree.Passage
---@field id pitree.EntryId
---@field kind pitree.Kind
---@field heading? string
---@field time string
---@field label? string
---@field status? pitree.Status
---@field context? pitree.ContextStatus
---@field parts pitree.Part[]
---@field markdown string
---@field html? string

---@class pitree.PathParams
---@field path string
---@field entryId? pitree.EntryId
---@field turn? boolean
---@field query? string

---@class pitree.Peek
---@field markdown string
---@field match? string

---@class pitree.Pending
---@field files pitree.FileChange[]
---@field turns pitree.PendingTurn[]
---@field hunks integer
---@field canUndo boolean
---@field canRedo boolean
---@field comments pitree.Comment[]

---@class pitree.PendingTurn
---@field entryId pitree.EntryId
---@field title string
---@field files pitree.FileChange[]

---@class pitree.PlaceList
---@field title string
---@field places pitree.ListedPlace[]

---@class pitree.Position
---@field line integer
---@field character integer

---@class pitree.PreviousSession
---@field path? string
---@field name? string

---@class pitree.Problem
---@field line integer
---@field message string

---@class pitree.ProjectStatus
---@field sessions pitree.SessionStatus[]

---@class pitree.PromptParams
---@field session string
---@field text string
---@field leafId? pitree.EntryId
---@field attachments? pitree.Attachment[]
---@field draftId? string

---@class pitree.Question
---@field id string
---@field run? pitree.RunId
---@field kind pitree.QuestionKind
---@field sessionTitle string
---@field message string
---@field detail? string
---@field note? string
---@field options string[]
---@field reasonOption? string
---@field prefill? string

---@alias pitree.QuestionKind "command" | "write" | "choice" | "text"

---@class pitree.Range
---@field start pitree.Position
---@field end pitree.Position

---@class pitree.Redaction
---@field entryId pitree.EntryId
---@field kind string
---@field place string

---@class pitree.Remedy
---@field title string
---@field method string
---@field params table
---@field retry boolean
---@field other? pitree.Remedy

---@class pitree.RenameParams
---@field path string
---@field name string

---@class pitree.RenderParams
---@field markdown string

---@class pitree.Rendered
---@field html string

---@class pitree.ReopenParams
---@field root? string
---@field previous? pitree.PreviousSession
---@field draftFile? string

---@class pitree.RepairParams
---@field path string
---@field root? string

---@class pitree.Repaired
---@field mended pitree.Problem[]
---@field session string
---@field revision integer
---@field id string
---@field path? string
---@field cwd string
---@field rootPath string
---@field name? string
---@field title string
---@field saved boolean
---@field standIn boolean
---@field pinned boolean
---@field archived boolean
---@field hiddenBranches integer
---@field leafId? pitree.EntryId
---@field filesAt? pitree.EntryId
---@field canUndoRestore boolean
---@field model? pitree.ModelRef
---@field thinkingLevel string
---@field thinkingLevels string[]
---@field engine pitree.EngineName
---@field engineNote? string
---@field running boolean
---@field run? pitree.RunId
---@field activity? string
---@field questions pitree.Question[]
---@field soFar pitree.SoFar
---@field waiting pitree.WaitingMessage[]
---@field runsElsewhere boolean
---@field leftRunning boolean
---@field jobs pitree.Job[]
---@field runningAttempts pitree.RunningAttempt[]
---@field hasAttempts boolean
---@field stats pitree.Stats
---@field problems pitree.Problem[]
---@field blocked? string
---@field endWarning? string
---@field status string
---@field facts string[][]

---@class pitree.RestoreParams
---@field session string
---@field entryId pitree.EntryId
---@field paths? string[]
---@field dryRun? boolean
---@field ask? boolean
---@field conflicts? pitree.Conflicts
---@field exact? boolean

---@class pitree.Restored
---@field files pitree.FileChange[]
---@field conflicts string[]
---@field skipped string[]
---@field differing string[]
---@field ignored string[]
---@field message string

---@class pitree.ResumeParams
---@field root? string
---@field target? string

---@class pitree.ReviewParams
---@field session string
---@field undo boolean
---@field entryId? pitree.EntryId
---@field paths? string[]
---@field hunks? string[]
---@field all? boolean
---@field latest? boolean

---@class pitree.Reviewed
---@field files string[]
---@field message string

---@class pitree.Row
---@field parentId? pitree.EntryId
---@field depth integer
---@field prefix string
---@field marker string
---@field folded? integer
---@field segment pitree.Segment
---@field id pitree.EntryId
---@field target pitree.EntryId
---@field kind pitree.Kind
---@field role string
---@field text string
---@field status? pitree.Status
---@field active boolean
---@field current boolean
---@field positionBelow? boolean
---@field files? boolean
---@field hidden? boolean
---@field label? string
---@field labelTime? string
---@field labelTimeText? string
---@field time string
---@field model? string
---@field cost? integer
---@field context? pitree.ContextStatus
---@field turn? pitree.TurnSummary
---@field turnId? pitree.EntryId

---@alias pitree.RunId number

---@alias pitree.RunState "waiting" | "running" | "failed" | "cutOff"

---@class pitree.RunningAttempt
---@field start pitree.AttemptStart
---@field run pitree.RunId
---@field leafId? pitree.EntryId
---@field activity string

---@class pitree.SaveDraftParams
---@field session string
---@field id? string
---@field text string
---@field place? pitree.DraftPlace
---@field entryId? pitree.EntryId

---@class pitree.SearchParams
---@field query string
---@field root? string
---@field all? boolean
---@field repository? boolean
---@field offset? integer
---@field limit? integer

---@class pitree.SecretList
---@field values pitree.ListedSecret[]
---@field message string

---@class pitree.SecretsParams
---@field session string
---@field keep? string
---@field add? string
---@field ask? boolean

---@class pitree.Segment
---@field id pitree.EntryId
---@field start integer
---@field end integer

---@class pitree.SelectParams
---@field session string
---@field entryId pitree.EntryId
---@field files? pitree.FilesFollow

---@class pitree.ServerFeatures
---@field version integer
---@field thinkingLevels string[]
---@field filters pitree.Filter[]
---@field formats pitree.Format[]

---@class pitree.SessionParams
---@field session string

---@class pitree.SessionStatus
---@field detail? string
---@field questions pitree.Question[]
---@field jobs pitree.Job[]
---@field id string
---@field path string
---@field cwd string
---@field name? string
---@field firstMessage string
---@field messageCount integer
---@field created string
---@field modified string
---@field parentSession? string
---@field title string
---@field age string
---@field depth integer
---@field prefix string
---@field state? pitree.RunState
---@field unreviewedFiles? integer
---@field standing? string
---@field pinned? boolean
---@field archived? boolean
---@field moved? boolean
---@field branch? string
---@field place? string

---@class pitree.SetModelParams
---@field session string
---@field provider string
---@field modelId string

---@class pitree.SetThinkingParams
---@field session string
---@field level string

---@class pitree.Shared
---@field url string
---@field gistUrl string
---@field redactions integer

---@class pitree.ShelveParams
---@field paths string[]
---@field undo? boolean

---@class pitree.Shelved
---@field changed integer
---@field message string

---@class pitree.Side
---@field entryId pitree.EntryId
---@field title string
---@field prompts string[]
---@field lastAnswer? string
---@field changedFiles string[]
---@field tokens integer
---@field cost integer
---@field markdown string

---@class pitree.SoFar
---@field text string
---@field thinking string
---@field live pitree.LiveItem[]

---@alias pitree.Sort "threaded" | "recent" | "relevance"

---@class pitree.Stats
---@field entries integer
---@field totalMessages integer
---@field userMessages integer
---@field assistantMessages integer
---@field toolCalls integer
---@field toolResults integer
---@field tokens pitree.Tokens
---@field cost integer
---@field context pitree.Fullness

---@alias pitree.Status "failed" | "aborted"

---@class pitree.StatusParams
---@field root? string
---@field all? boolean

---@class pitree.SteerAttemptParams
---@field session string
---@field number integer
---@field text string

---@class pitree.StopParams
---@field session string
---@field withAttempts? boolean

---@alias pitree.StopReason "stop" | "length" | "toolUse" | "error" | "aborted"

---@class pitree.SubmitParams
---@field steer? boolean
---@field session string
---@field text string
---@field leafId? pitree.EntryId
---@field attachments? pitree.Attachment[]
---@field draftId? string

---@class pitree.Submitted
---@field message? string
---@field action? pitree.ClientAction
---@field leafId? pitree.EntryId
---@field promptId? pitree.EntryId
---@field firstPromptId? pitree.EntryId
---@field stopReason pitree.StopReason
---@field errorMessage? string

---@class pitree.SummaryParams
---@field instructions? string

---@class pitree.TakeBackParams
---@field session string
---@field id? pitree.RunId

---@class pitree.TakeHunkParams
---@field session string
---@field baseId pitree.EntryId
---@field entryId pitree.EntryId
---@field path string
---@field index integer
---@field fromBase boolean

---@class pitree.TakeParams
---@field session string
---@field number integer
---@field conflicts? pitree.Conflicts

---@class pitree.TakenBack
---@field draft? pitree.Draft
---@field id pitree.RunId
---@field text string
---@field steer boolean

---@class pitree.Tokens
---@field input integer
---@field output integer
---@field cacheRead integer
---@field cacheWrite integer
---@field total integer

---@class pitree.Transcript
---@field entries pitree.Passage[]
---@field total integer
---@field offset integer
---@field endId? pitree.EntryId
---@field match? string

---@class pitree.TranscriptParams
---@field session string
---@field leafId? pitree.EntryId
---@field turn? boolean
---@field query? string
---@field offset? integer
---@field limit? integer
---@field html? boolean

---@class pitree.Tree
---@field rows pitree.Row[]
---@field total integer
---@field offset integer
---@field filter pitree.Filter
---@field index? integer

---@class pitree.TreeEntry
---@field id pitree.EntryId
---@field target pitree.EntryId
---@field kind pitree.Kind
---@field role string
---@field text string
---@field status? pitree.Status
---@field active boolean
---@field current boolean
---@field positionBelow? boolean
---@field files? boolean
---@field hidden? boolean
---@field label? string
---@field labelTime? string
---@field labelTimeText? string
---@field time string
---@field model? string
---@field cost? integer
---@field context? pitree.ContextStatus
---@field turn? pitree.TurnSummary
---@field turnId? pitree.EntryId

---@class pitree.TreeParams
---@field session string
---@field filter? pitree.Filter
---@field query? string
---@field turns? boolean
---@field unfolded? pitree.EntryId[]
---@field also? pitree.EntryId
---@field hidden? boolean
---@field folded? pitree.EntryId[]
---@field offset? integer
---@field limit? integer
---@field around? pitree.EntryId

---@class pitree.TryParams
---@field session string
---@field attempts pitree.AttemptWish[]
---@field check? string
---@field entryId? pitree.EntryId

---@class pitree.Turn
---@field promptId pitree.EntryId
---@field prompt string
---@field answer string
---@field leafId pitree.EntryId

---@class pitree.TurnParams
---@field session string
---@field entryId pitree.EntryId
---@field paths? string[]
---@field dryRun? boolean
---@field ask? boolean
---@field conflicts? pitree.Conflicts

---@class pitree.TurnSummary
---@field endId pitree.EntryId
---@field steps integer
---@field open boolean
---@field hasPosition boolean
---@field branches integer
---@field labels string[]
---@field files integer
---@field added integer
---@field removed integer
---@field git? string
---@field noCheckpoint? string
---@field marked? boolean
---@field clock string
---@field day? string

---@class pitree.UndoParams
---@field session string
---@field conflicts? pitree.Conflicts

---@class pitree.UndoRestoreParams
---@field session string
---@field dryRun? boolean
---@field conflicts? pitree.Conflicts

---@class pitree.WaitingMessage
---@field id pitree.RunId
---@field text string
---@field steer boolean

---@meta
--- The fields of protocol.md's types that the plugin reads.

---@class pitree.Info
---@field session string
---@field revision integer
---@field id string
---@field path string? Absent for an ephemeral session.
---@field cwd string
---@field rootPath string
---@field saved boolean
---@field pinned boolean
---@field archived boolean
---@field hiddenBranches integer
---@field name string?
---@field title string
---@field leafId string?
---@field filesAt string? Where the files are, if that is not the position.
---@field status string
---@field thinkingLevel string
---@field thinkingLevels string[]
---@field activity string?
---@field questions pitree.Question[]
---@field endWarning string?
---@field running boolean
---@field soFar pitree.SoFar
---@field waiting pitree.WaitingMessage[]
---@field blocked string?
---@field stats { entries: integer, totalMessages: integer }
---@field facts [string, string][]
---@field editorText string? After a fork.
---@field standIn boolean

---@alias pitree.Changed { tree: boolean, transcript: boolean, pending: boolean }
---@alias pitree.SoFar { text: string, thinking: string, live: pitree.LiveItem[] }
---@alias pitree.WaitingMessage { id: integer, text: string, steer: boolean }

---@class pitree.Question
---@field id string
---@field kind "command"|"write"|"choice"|"text"
---@field sessionTitle string
---@field message string
---@field detail string?
---@field options string[]
---@field reasonOption string?
---@field prefill string?

---@class pitree.Draft
---@field id string
---@field text string

---@class pitree.Drafts
---@field session string
---@field revision integer
---@field current pitree.Draft
---@field aside pitree.Draft[]
---@field offered pitree.Draft?

---@class pitree.Row
---@field id string
---@field target string
---@field parentId string?
---@field kind string
---@field role string
---@field text string
---@field prefix string
---@field marker string
---@field hidden boolean?
---@field active boolean
---@field current boolean
---@field positionBelow boolean?
---@field cost number?
---@field turn pitree.TurnSummary?
---@field turnId string?
---@field files boolean? The files are here, and not at the position.
---@field status string?
---@field label string?
---@field labelTimeText string?
---@field context string?
---@field folded integer?
---@field segment { id: string, start: integer, ["end"]: integer }

---@class pitree.TurnSummary
---@field steps integer
---@field open boolean
---@field hasPosition boolean
---@field branches integer
---@field labels string[]
---@field files integer
---@field added integer
---@field removed integer
---@field git string?
---@field marked boolean?
---@field clock string
---@field day string?

---@class pitree.BlameRange
---@field start integer
---@field end integer
---@field path string
---@field sessionTitle string
---@field entryId string
---@field promptId string
---@field prompt string
---@field timeText string

---@class pitree.Part
---@field kind string
---@field title string?
---@field markdown string
---@field folded boolean
---@field path string?
---@field line integer?

---@class pitree.Passage
---@field id string
---@field kind string
---@field heading string?
---@field label string?
---@field status string?
---@field context string?
---@field markdown string
---@field parts pitree.Part[]

---@class pitree.Answered
---@field leafId string?
---@field promptId string?
---@field firstPromptId string?
---@field stopReason string
---@field errorMessage string?
---@field message string? What a command has done.
---@field action { command: string, argument: string? }?

---@class pitree.LiveItem
---@field title string
---@field text string
---@field clock string

---@class pitree.Completions
---@field typed string
---@field items { text: string, kind: string, detail: string }[]
---@field incomplete boolean

---@class pitree.AttachedItem
---@field label string
---@field mark string
---@field problem string?

---@class pitree.Hunk
---@field id string
---@field entryId string
---@field start integer
---@field end integer
---@field removed string[]
---@field conflict boolean? Its lines were changed since, so it can only be kept.
---@field onDiskOnly boolean? The unsaved text lacks it.

---@class pitree.Pending
---@field files pitree.FileChange[]
---@field turns { entryId: string, title: string, files: pitree.FileChange[] }[]
---@field hunks integer
---@field canRedo boolean

---@class pitree.FileTexts
---@field before string?
---@field after string?
---@field binary boolean?

---@class pitree.FileChange
---@field path string
---@field status "added"|"modified"|"deleted"
---@field added integer
---@field removed integer
---@field shared boolean?

---@class pitree.Changes
---@field files pitree.FileChange[]
---@field title string
---@field note string?

---@class pitree.Restored
---@field files pitree.FileChange[]
---@field conflicts string[]
---@field differing string[]
---@field ignored string[]
---@field message string

---@class pitree.Event
---@field session string?
---@field type string One of the server's, or "changed", "drafts", "pending", "decided", "progress", "switched" or "disconnected".
---@field run any
---@field draftId string?
---@field changed pitree.Changed?
---@field offered pitree.Draft?
---@field stopReason string?
---@field delta string?
---@field items pitree.LiveItem[]?
---@field level string?
---@field message string?

---@class pitree.Error
---@field message string
---@field data { kind: string, remedy: pitree.Remedy?, files: string[]? }?

---@class pitree.Remedy
---@field title string
---@field method string
---@field params table
---@field retry boolean
---@field other pitree.Remedy? A second way out.

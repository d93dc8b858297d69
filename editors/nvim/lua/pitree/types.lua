---@meta
--- What the plugin adds to the protocol's types, which are in wire.lua.

---@class pitree.Event
---@field session string?
---@field type string One of the server's, or "changed", "drafts", "pending", "decided", "diff_shown", "progress", "switched" or "disconnected".
---@field run pitree.RunId?
---@field draftId string?
---@field changed pitree.Changed?
---@field offered pitree.Draft?
---@field stopReason string?
---@field delta string?
---@field items pitree.LiveItem[]?
---@field level string?
---@field message string?

---@alias pitree.Error { message: string, data: pitree.ErrorData? }

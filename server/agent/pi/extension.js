// Loaded into the user's Pi for what its RPC mode lacks. It talks to pitree through dialogs with a reserved title.
export default function (pi) {
  pi.registerCommand("pitree-navigate", {
    description: "Used by pitree",
    handler: async (json, context) => {
      const { entryId, summarize, instructions } = JSON.parse(json);
      const outcome = await context
        .navigateTree(entryId, { summarize, customInstructions: instructions ?? undefined })
        .catch((error) => ({ error: String(error?.message ?? error) }));
      context.ui.notify(`pitree:navigated ${JSON.stringify({ cancelled: outcome.cancelled, error: outcome.error })}`);
    },
  });

  pi.on("before_agent_start", async (_, context) => {
    const content = await context.ui.input("pitree:note");
    return content ? { message: { customType: "pitree.files", content, display: true } } : undefined;
  });

  let stepHasBegun = false;
  pi.on("tool_call", async ({ toolName, input, toolCallId, parentToolCallId }, context) => {
    const call = {
      id: toolCallId,
      name: toolName,
      arguments: { path: input?.path, command: input?.command },
      leafId: context.sessionManager.getLeafId(),
      stepHasBegun: stepHasBegun || Boolean(parentToolCallId),
    };
    const allowed = await context.ui.confirm("pitree:tool", JSON.stringify(call));
    return allowed ? undefined : { block: true, reason: "Not run: the user did not allow it." };
  });
  pi.on("tool_result", () => void (stepHasBegun = true));
  pi.on("turn_end", async (_, context) => {
    if (stepHasBegun) await context.ui.confirm("pitree:step", context.sessionManager.getLeafId());
    stepHasBegun = false;
  });

  // Pi waits for pending work when its input ends. If pitree was killed, nobody is left to answer that work.
  process.stdin.once("end", () => setTimeout(() => process.exit(1), 3000).unref());
}

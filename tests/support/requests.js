// What the three APIs demand of a request, and a form in which requests can be compared across senders.
import assert from "node:assert/strict";

export const APIS = ["openai-completions", "anthropic-messages", "openai-responses"];
export const apiOf = (url) => /completions|messages|responses/.exec(url)[0];

const parts = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const joined = (content) =>
  parts(content)
    .map((part) => part.text ?? "")
    .join("");

function said(role, part) {
  if (part.type === "tool_use") return { kind: "call", id: part.id, name: part.name, input: part.input };
  if (part.type === "tool_result") return { kind: "result", id: part.tool_use_id, text: joined(part.content) };
  if (/thinking/.test(part.type)) return { kind: "thinking", signature: part.signature ?? part.data };
  return /image/.test(part.type) ? { kind: "image" } : { kind: role, text: part.text };
}

/** The conversation of a request as a flat list of user, assistant, image, thinking, call and result items. */
export function itemsOf(body) {
  const call = (id, { name, arguments: json }) => ({ kind: "call", id, name, input: JSON.parse(json) });
  return (body.messages ?? body.input).flatMap((item) => {
    if (["system", "developer"].includes(item.role)) return [];
    if (item.type === "reasoning") return { kind: "thinking", signature: item.encrypted_content };
    if (item.type === "function_call") return call(item.call_id, item);
    if (item.type === "function_call_output") return { kind: "result", id: item.call_id, text: joined(item.output) };
    if (item.role === "tool") return { kind: "result", id: item.tool_call_id, text: joined(item.content) };
    const thinking = item.reasoning_content ? [{ kind: "thinking", signature: item.reasoning_content }] : [];
    const calls = (item.tool_calls ?? []).map((it) => call(it.id, it.function));
    return [...thinking, ...parts(item.content).map((part) => said(item.role, part)), ...calls];
  });
}

export function checkRequest(api, body) {
  JSON.stringify(
    body,
    (_, value) => (assert(typeof value !== "string" || value.isWellFormed(), "half an emoji"), value),
  );
  const items = itemsOf(body);
  assert(["user", "image"].includes(items[0].kind), "the first message must be the user's");
  const [open, used] = [new Set(), new Set()];
  for (const [at, item] of items.entries()) {
    if (item.kind === "call") {
      assert.match(item.id, api === "completions" ? /^[\w.:-]{1,40}$/ : /^[\w-]{1,64}$/);
      assert.match(item.name, /^[\w-]{1,64}$/);
      assert(item.input?.constructor === Object, "arguments must be an object");
      assert(!used.has(item.id), `call id ${item.id} is used twice`);
      assert(open.size === 0 || items[at - 1].kind !== "result", "a call has no result");
      [open, used].forEach((set) => set.add(item.id));
    } else if (item.kind === "result") {
      assert(open.delete(item.id), `result ${item.id} answers no open call`);
    } else {
      assert.equal(open.size, 0, "a message stands between a call and its result");
      assert(item.text === undefined || item.text.trim(), "a text block is empty");
    }
    if (item.kind === "thinking" && api !== "completions") {
      assert.equal(item.signature, "signed", "the thinking signature is not this model's");
      assert(["thinking", "assistant", "call"].includes(items[at + 1]?.kind), "thinking leads to nothing");
    }
  }
  assert.equal(open.size, 0, "a call has no result");
  const ids = (body.input ?? []).map((item) => item.id).filter(Boolean);
  assert.equal(new Set(ids).size, ids.length, "an item id is used twice");
  assert(!(body.thinking?.budget_tokens >= body.max_tokens), "the thinking budget leaves no room for an answer");
}

// A session on one engine, with Pi installed and a scripted model.
import assert from "node:assert/strict";
import { Sandbox } from "./sandbox.js";
import { messagesOf, six } from "./stories.js";

export async function setUp(t, engine, { story = six, options } = {}) {
  const box = new Sandbox(t);
  box.installPi();
  const model = await box.model();
  box.defer(() => assert.deepEqual(model.invalid, []));
  const session = await box.open(story && box.save(story(box.project)), { options: { engine, ...options } });
  return { box, model, session, client: session.client };
}

export const streamed = (client) =>
  client
    .events("text")
    .map((it) => it.delta)
    .join("");
export const results = (session) => messagesOf(session.path, "toolResult");

// A scripted model on loopback. It speaks all three APIs, records what it is sent, and refuses what they would refuse.
import http from "node:http";
import { apiOf, checkRequest } from "./requests.js";

const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)].filter(Boolean);

/** A stream of the Completions API, of these deltas. */
export function deltas(list, finish_reason = "stop", usage = { prompt_tokens: 100, completion_tokens: 20 }) {
  const chunk = (choice) => ({ id: "c1", choices: [{ index: 0, delta: {}, ...choice }] });
  return { events: [...list.map((delta) => chunk({ delta })), { ...chunk({ finish_reason }), usage }, "[DONE]"] };
}

const streams = {
  *completions({ text, thinking, calls, stop, input }) {
    const chunk = (delta, finish_reason = null) => ({ id: "c1", choices: [{ index: 0, delta, finish_reason }] });
    if (thinking) yield chunk({ reasoning_content: thinking });
    for (const content of halves(text)) yield chunk({ content });
    yield "pause";
    for (const [index, { id, name, json }] of calls.entries()) {
      yield chunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] });
      for (const part of halves(json)) yield chunk({ tool_calls: [{ index, function: { arguments: part } }] });
    }
    yield chunk({}, stop ?? (calls.length ? "tool_calls" : "stop"));
    yield {
      choices: [],
      usage: { prompt_tokens: input + 40, completion_tokens: 20, prompt_tokens_details: { cached_tokens: 40 } },
    };
    yield "[DONE]";
  },

  *messages({ text, thinking, calls, stop, input }) {
    let index = -1;
    const start = (content_block) => ({ type: "content_block_start", index: ++index, content_block });
    const delta = (delta) => ({ type: "content_block_delta", index, delta });
    const end = () => ({ type: "content_block_stop", index });
    const usage = { input_tokens: input, cache_read_input_tokens: 40, output_tokens: 1 };
    yield { type: "message_start", message: { id: "m1", role: "assistant", content: [], usage } };
    if (thinking) {
      yield start({ type: "thinking", thinking: "", signature: "" });
      yield* [
        delta({ type: "thinking_delta", thinking }),
        delta({ type: "signature_delta", signature: "signed" }),
        end(),
      ];
    }
    if (text)
      yield* [
        start({ type: "text", text: "" }),
        ...halves(text).map((text) => delta({ type: "text_delta", text })),
        end(),
      ];
    yield "pause";
    for (const { id, name, json } of calls) {
      yield start({ type: "tool_use", id, name, input: {} });
      yield* [...halves(json).map((partial_json) => delta({ type: "input_json_delta", partial_json })), end()];
    }
    const stop_reason = stop ? "max_tokens" : calls.length ? "tool_use" : "end_turn";
    yield* [{ type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 20 } }, { type: "message_stop" }];
  },

  *responses({ text, thinking, calls, stop, input, number }) {
    let output_index = -1;
    function* item(whole, empty, kind, deltas) {
      yield { type: "response.output_item.added", output_index: ++output_index, item: { ...whole, ...empty } };
      for (const delta of deltas) yield { type: `response.${kind}.delta`, item_id: whole.id, output_index, delta };
      yield { type: "response.output_item.done", output_index, item: whole };
    }
    yield { type: "response.created", response: { id: "r1" } };
    const reasoning = {
      type: "reasoning",
      id: `rs_${number}`,
      summary: [{ type: "summary_text", text: thinking }],
      encrypted_content: "signed",
    };
    if (thinking) yield* item(reasoning, { summary: [] }, "reasoning_summary_text", [thinking]);
    const message = {
      type: "message",
      id: `msg_${number}`,
      role: "assistant",
      content: [{ type: "output_text", text }],
    };
    if (text) yield* item(message, { content: [] }, "output_text", halves(text));
    yield "pause";
    for (const { id, name, json } of calls) {
      const call = { type: "function_call", id: `fc_${id}`, call_id: id, name, arguments: json };
      yield* item(call, { arguments: "" }, "function_call_arguments", halves(json));
    }
    const usage = {
      input_tokens: input + 40,
      output_tokens: 20,
      total_tokens: input + 60,
      input_tokens_details: { cached_tokens: 40 },
    };
    const [status, incomplete_details] = stop ? ["incomplete", { reason: "max_output_tokens" }] : ["completed", null];
    yield { type: `response.${status}`, response: { id: "r1", status, usage, incomplete_details } };
  },
};

export class Model {
  requests = [];
  /** Why requests were refused. */
  invalid = [];
  #script = [];
  /** Answers when the script is empty. */
  otherwise = () => "Done.";

  static async start() {
    const model = new Model();
    model.server = http.createServer((request, response) => model.#serve(request, response));
    await new Promise((resolve) => model.server.listen(0, "127.0.0.1", resolve));
    model.url = `http://127.0.0.1:${model.server.address().port}`;
    return model;
  }

  /**
   * Each is a text, or `{text, thinking, calls: [[name, arguments]], stop, input, cut, hold, before, status, body,
   * headers}`. `events` gives the whole stream instead, and `raw` gets the response to write it by itself.
   */
  reply(...replies) {
    this.#script.push(...replies);
  }

  /** Scripts a reply that stalls after its text. Returns the function that lets it go on. */
  hold(reply) {
    const { promise, resolve } = Promise.withResolvers();
    this.reply({ ...reply, hold: promise });
    return resolve;
  }

  /** The last request, or an earlier one, as text. */
  sent(at = -1) {
    return JSON.stringify(this.requests.at(at).body);
  }

  async #serve(request, response) {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
    const api = apiOf(request.url);
    const number = this.requests.push({ api, url: request.url, body, headers: request.headers, time: Date.now() });
    let reply = this.#script.shift() ?? this.otherwise(body);
    if (typeof reply === "string") reply = { text: reply };
    try {
      checkRequest(api, body);
    } catch (error) {
      this.invalid.push(error.message);
      reply = { status: 400, body: { error: { message: error.message } } };
    }
    if (reply.status)
      return response
        .writeHead(reply.status, reply.headers)
        .end(JSON.stringify(reply.body ?? { error: { message: "Scripted failure" } }));
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reply.raw) return reply.raw(response);
    if (reply.before) response.write(reply.before);
    const calls = (reply.calls ?? []).map(([name, input], at) => ({
      id: `call_${number}_${at}`,
      name,
      json: typeof input === "string" ? input : JSON.stringify(input),
    }));
    for (const event of reply.events ?? streams[api]({ text: "", input: 100, ...reply, calls, number })) {
      if (event === "pause" && reply.cut) break;
      if (event === "pause") await reply.hold;
      else
        response.write(
          `${event.type ? `event: ${event.type}\n` : ""}data: ${event === "[DONE]" ? event : JSON.stringify(event)}\n\n`,
        );
    }
    response.end();
  }

  close() {
    this.server.closeAllConnections();
    this.server.close();
  }
}

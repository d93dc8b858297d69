// A small LSP client, written from protocol.md.
export class Client {
  notifications = [];
  /** Requests from the server, and answers that belong to no request. */
  asked = [];
  strays = [];
  handlers = {};
  #pending = new Map();
  #next = 0;

  constructor(child) {
    this.child = child;
    this.stderr = "";
    child.stderr.on("data", (data) => (this.stderr += data));
    child.stdin.on("error", () => {});
    this.exited = new Promise((resolve) => child.on("close", resolve));
    this.outputEnded = new Promise((resolve) => child.stdout.on("close", resolve));
    this.exited.then(() =>
      this.#pending.forEach(({ reject }) => reject(new Error(`The server ended. ${this.stderr}`))),
    );
    let [chunks, size, needed] = [[], 0, 0];
    child.stdout.on("data", (data) => {
      chunks.push(data);
      size += data.length;
      if (size < needed) return;
      let buffer = Buffer.concat(chunks);
      for (let at; (needed = 0), (at = buffer.indexOf("\r\n\r\n")) >= 0; buffer = buffer.subarray(needed)) {
        needed = at + 4 + Number(/\d+/.exec(buffer.subarray(0, at).toString()));
        if (buffer.length < needed) break;
        this.#receive(JSON.parse(buffer.subarray(at + 4, needed).toString()));
      }
      [chunks, size] = [[buffer], buffer.length];
    });
  }

  async #receive(message) {
    const { id, method, params, error } = message;
    if (method && id === undefined) {
      this.notifications.push(message);
      return this.onNotification?.(message);
    }
    if (method) {
      this.asked.push(message);
      return this.send({ id, result: (await this.handlers[method]?.(params)) ?? null });
    }
    const waiting = this.#pending.get(id);
    this.#pending.delete(id);
    if (!waiting) this.strays.push(message);
    else if (error) waiting.reject(Object.assign(new Error(error.message), error, { kind: error.data?.kind }));
    else waiting.resolve(message.result);
  }

  frame(body) {
    this.child.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }

  send(message) {
    this.frame(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  notify(method, params) {
    this.send({ method, params });
  }

  request(method, params) {
    const id = ++this.#next;
    const answer = new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject }));
    this.send({ id, method, params });
    return Object.assign(answer, { cancel: () => this.notify("$/cancelRequest", { id }) });
  }

  events(type) {
    return this.notifications
      .filter((it) => it.method === "pi/event" && it.params.type === type)
      .map((it) => it.params);
  }

  notices() {
    return this.events("notice").map((it) => it.message);
  }

  /** Answers questions with the option of this title. */
  choose(title) {
    this.handlers["window/showMessageRequest"] = ({ actions }) => actions.find((action) => action.title === title);
  }

  async resume(target) {
    return this.bind(await this.request("pi/resume", { target }));
  }

  async start(params) {
    return this.bind(await this.request("pi/new", params));
  }

  /** A session on which `session.tree({...})` sends `pi/tree`. */
  bind(opened) {
    const call = (method) => (params) => this.request(`pi/${method}`, { session: opened.session, ...params });
    const own = {
      client: this,
      opened,
      path: opened.path,
      then: undefined,
      say: (text, params) => call("prompt")({ text, ...params }),
      rows: async (params) => (await call("tree")(params)).rows,
      texts: async (params) =>
        (await call("context")(params)).messages.filter((it) => it.role !== "system").map(textOf),
    };
    return new Proxy(own, { get: (known, name) => (name in known ? known[name] : call(name)) });
  }

  end() {
    this.child.stdin.end();
    return this.exited;
  }

  /** Waits only until the server has let go of it. Its runs may go on. */
  leave() {
    this.child.stdin.end();
    return this.outputEnded;
  }
}

export function textOf({ content, summary }) {
  return summary ?? (typeof content === "string" ? content : (content ?? []).map((block) => block.text ?? "").join(""));
}

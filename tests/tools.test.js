import assert from "node:assert/strict";
import { test } from "node:test";
import { textOf } from "./support/client.js";
import { Sandbox } from "./support/sandbox.js";
import { messagesOf } from "./support/stories.js";

async function setUp(t, wrap) {
  const box = new Sandbox(t);
  const model = await box.model();
  const session = await box.open(undefined, { options: { approvals: false }, wrap });
  /** Runs the calls in one turn, and gives the last result's text. */
  const use = async (...calls) => {
    model.reply(...calls.map((call) => ({ calls: [call] })));
    await session.say("go");
    const last = messagesOf(session.path, "toolResult").at(-1);
    return (last.isError ? "failed: " : "") + textOf(last);
  };
  return { box, model, session, use };
}

const edit = (path, ...pairs) => ["edit", { path, edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) }];

/** A buffer that behaves as an editor's does. */
function openBuffer(box, client, name, disk, text = disk) {
  const uri = `file://${box.write(name, disk)}`;
  const buffer = { text, version: 1, edits: 0 };
  buffer.type = (next) => {
    buffer.text = next;
    client.notify("textDocument/didChange", {
      textDocument: { uri, version: ++buffer.version },
      contentChanges: [{ text: next }],
    });
  };
  client.notify("textDocument/didOpen", { textDocument: { uri, languageId: "", version: 1, text } });
  client.handlers["pi/save"] = () => Boolean(box.write(name, buffer.text));
  client.handlers["workspace/applyEdit"] = ({
    edit: {
      documentChanges: [{ textDocument, edits }],
    },
  }) => {
    buffer.beforeEdit?.();
    if (textDocument.version !== buffer.version) return { applied: false };
    const at = ({ line, character }) =>
      buffer.text
        .split(/(?<=\n)/)
        .slice(0, line)
        .join("").length + character;
    buffer.type(
      edits.reduceRight(
        (now, { range, newText }) => now.slice(0, at(range.start)) + newText + now.slice(at(range.end)),
        buffer.text,
      ),
    );
    return { applied: Boolean(++buffer.edits) };
  };
  return buffer;
}

test("arguments with a raw line break or an unknown escape are taken as meant, and cut ones are refused", async (t) => {
  const { box, use } = await setUp(t);
  await use(["write", '{\n"path": "a.txt", "content": "one\n\t\\d+ \\\\ \\"\\u00e9\\" C:\\users\\n"\n}']);
  assert.equal(box.read("a.txt"), 'one\n\t\\d+ \\ "é" C:\\users\n');
  assert.match(await use(["write", '{"path": "a.txt", "content": "half']), /^failed: The arguments are not valid/);
  assert.match(box.read("a.txt"), /^one/);
});

test("read pages long files, and says how to go on", async (t) => {
  const { box, use } = await setUp(t);
  box.write("long.txt", Array.from({ length: 2500 }, (_, at) => `${at + 1}\n`).join(""));
  assert.match(
    await use(["read", { path: "long.txt" }]),
    /\n2000\n\n\[Lines 1-2000 of 2500. Go on with offset=2001.\]$/,
  );
  assert.match(await use(["read", { path: "long.txt", offset: 3, limit: 2 }]), /^3\n4\n\n\[Lines 3-4/);
  assert.match(await use(["read", { path: box.write("wide.txt", "é".repeat(60_000)) }]), /é\n\[Line 1 is cut/);
  assert.match(await use(["read", { path: "missing" }]), /failed: missing does not exist/);
  assert.match(await use(["read", { path: "/dev/zero" }]), /failed: .*not a regular file/);
  assert.match(await use(["read", {}]), /failed: .*missing field `path`/);
});

test("edit keeps a BOM and CRLF, and refuses what is ambiguous", async (t) => {
  const { box, use } = await setUp(t);
  box.write("a.txt", "\ufeffone\r\ntwo\r\ntwo more\r\n");
  assert.match(await use(edit("a.txt", ["two", "2"])), /failed: Edit 1: oldText occurs more than once/);
  assert.match(await use(edit("a.txt", ["one", "1"], ["absent", ""])), /failed: Edit 2: oldText is not in/);
  assert.match(await use(edit("a.txt", ["one\ntwo", "x"], ["ne\n", "y"])), /failed: Two edits overlap/);
  await use(edit("a.txt", ["more", "less"], ["one\ntwo\n", "1\n1½\n"]), [
    "edit",
    { path: "a.txt", oldText: "less", newText: "a\nb" },
  ]);
  assert.equal(box.read("a.txt"), "\ufeff1\r\n1½\r\ntwo a\r\nb\r\n");
});

test("write keeps a BOM and the usual line ending, and never what it has not seen", async (t) => {
  const { box, use } = await setUp(t);
  const write = (path) => ["write", { path, content: "a\nb\n" }];
  await use(write(box.write("dos.txt", "\ufeffold and longer\r\n")), write(box.write("stray.txt", "1\n2\r\n3\n")));
  assert.deepEqual([box.read("dos.txt"), box.read("stray.txt")], ["\ufeffa\r\nb\r\n", "a\nb\n"]);
  const stale = await use(
    ["read", { path: "dos.txt" }],
    ["bash", { command: "echo more >> dos.txt" }],
    write("dos.txt"),
  );
  assert.match(stale, /failed: Not written.*not seen/);
});

test("a hidden key is never written back over the real one", async (t) => {
  const { box, use } = await setUp(t);
  box.write(".env", "KEY=test-key-0123456789\n");
  const content = `${await use(["read", { path: ".env" }])}MORE=1\n`;
  assert.match(await use(["write", { path: ".env", content }]), /failed: Not written.*real key/);
  assert.equal(box.read(".env"), "KEY=test-key-0123456789\n");
});

test("a full disk leaves the file as it was, and an absurd path is refused", async (t) => {
  const { box, use } = await setUp(t, ["bash", "-c", 'trap "" XFSZ; ulimit -f 500; exec "$@"', "-"]);
  const text = `start${"\n".repeat(510_000)}`;
  box.write("a.txt", text);
  assert.match(await use(edit("a.txt", ["start", "x".repeat(5000)])), /failed: Cannot write.*too large/);
  assert(box.read("a.txt") === text);
  assert.match(await use(["read", { path: "a/".repeat(30_000) }]), /^failed: Cannot read/);
});

test("bash gives both streams in order, the exit code, and the end of long output", async (t) => {
  const { box, use } = await setUp(t);
  assert.equal(
    await use(["bash", { command: "echo out; printf '\\033[31merr\\n' >&2; cat; exit 3" }]),
    "failed: out\nerr\n\nExit code 3.",
  );
  const long = await use(["bash", { command: "seq 5000" }]);
  assert.match(long, /^3001\n/);
  assert.match(box.read(/All of it is in (.*)\]/.exec(long)[1]), /^1\n2\n/);
  assert.match(
    await use(["bash", { command: "echo started; sleep 60", timeout: 0.2 }]),
    /failed: started\n\n.*timeout/,
  );
  assert.equal(await use(["bash", { command: "sleep 5 & echo left running" }]), "left running");
});

test("calls of a reply that was cut off, and unknown tools, do not run", async (t) => {
  const { box, model, session, use } = await setUp(t);
  model.reply({ calls: [["write", { path: "half.txt", content: "hal" }]], stop: "length" });
  await session.say("go");
  assert.throws(() => box.read("half.txt"));
  assert.match(await use(["grep", {}]), /failed: There is no tool "grep"/);
});

test("a clean buffer is edited in one step and saved, so that the next command sees it", async (t) => {
  const { box, session, use } = await setUp(t);
  const buffer = openBuffer(box, session.client, "a.txt", "één\r\nmiddle\r\n🌲 end");
  const output = await use(edit("a.txt", ["één", "one"], ["end", "top\nmore"]), ["bash", { command: "cat a.txt" }]);
  assert.deepEqual(
    [buffer.text, buffer.edits, output],
    ["one\r\nmiddle\r\n🌲 top\r\nmore", 1, "one\nmiddle\n🌲 top\nmore"],
  );
  assert.equal(await use(["bash", { command: "echo newer > a.txt" }], ["read", { path: "a.txt" }]), "newer\n");
});

test("an unsaved buffer is read and edited, but not saved or overwritten unseen", async (t) => {
  const { box, session, use } = await setUp(t);
  const buffer = openBuffer(box, session.client, "a.txt", "disk\n", "typed\nline\n");
  assert.match(await use(["read", { path: "a.txt", offset: 9 }]), /failed: The file has only 2 lines/);
  assert.match(await use(["write", { path: "a.txt", content: "all new" }]), /failed: Not written.*Read it first/);
  assert.equal(await use(["read", { path: "a.txt" }]), "typed\nline\n");
  assert.match(await use(edit("a.txt", ["line", "LINE"])), /not saved.*on disk differs/);
  assert.deepEqual([buffer.text, box.read("a.txt")], ["typed\nLINE\n", "disk\n"]);
});

test("what the user types while an edit is on its way is kept", async (t) => {
  const { box, session, use } = await setUp(t);
  const buffer = openBuffer(box, session.client, "a.txt", "a\nb\n");
  const typeOnce = (text) => (buffer.beforeEdit = () => delete buffer.beforeEdit && buffer.type(text + buffer.text));
  typeOnce("mine\n");
  await use(edit("a.txt", ["b", "B"]));
  assert.equal(buffer.text, "mine\na\nB\n");
  typeOnce("more\n");
  assert.match(
    await use(["read", { path: "a.txt" }], ["write", { path: "a.txt", content: "gone" }]),
    /failed: Not written/,
  );
  assert.equal(buffer.text, "more\nmine\na\nB\n");
});

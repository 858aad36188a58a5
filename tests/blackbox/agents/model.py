"""Plays a language model for as long as a command runs: model.py FOLDER PORT COMMAND...

FOLDER/script.json has `turns`, each {"tool", "input"} or {"text"}; a `cue` that only the agent's main
conversation contains; and the `farewell` that answers everything else. Every request, with its headers,
is appended to FOLDER/heard.

Each turn carries its number, which the agent sends back with the rest of the conversation. So the
server keeps no state, and a repeated request gets the same answer.
"""

import base64
import json
import re
import struct
import subprocess
import sys
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKENS = {"input_tokens": 10, "output_tokens": 10}


def event(kind, **fields):
    return f"event: {kind}\n" + data(type=kind, **fields)


def data(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def anthropic_messages(turn, request):
    if "tool" in turn:
        opening = {"type": "tool_use", "id": f"toolu_{turn['id']}", "name": turn["tool"], "input": {}}
        rest, reason = {"type": "input_json_delta", "partial_json": json.dumps(turn["input"])}, "tool_use"
    else:
        opening = {"type": "text", "text": ""}
        rest, reason = {"type": "text_delta", "text": turn["text"]}, "end_turn"
    message = {
        "id": f"msg_{turn['id']}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model", "scripted"),
        "usage": TOKENS,
    }
    yield event("message_start", message={**message, "content": []})
    yield event("content_block_start", index=0, content_block=opening)
    yield event("content_block_delta", index=0, delta=rest)
    yield event("content_block_stop", index=0)
    yield event("message_delta", delta={"stop_reason": reason}, usage=TOKENS)
    yield event("message_stop")


def openai_responses(turn, _):
    if "tool" in turn:
        item = {
            "type": "function_call",
            "call_id": turn["id"],
            "name": turn["tool"],
            "arguments": json.dumps(turn["input"]),
        }
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn["text"]}]}
    yield event("response.created", response={"id": turn["id"]})
    yield event("response.output_item.done", output_index=0, item=item)
    yield event("response.completed", response={"id": turn["id"], "usage": {**TOKENS, "total_tokens": 20}})


def openai_chat(turn, request):
    if "tool" in turn:
        call = {"name": turn["tool"], "arguments": json.dumps(turn["input"])}
        said, reason = (
            {"tool_calls": [{"index": 0, "id": turn["id"], "type": "function", "function": call}]},
            "tool_calls",
        )
    else:
        said, reason = {"content": turn["text"]}, "stop"
    said["role"] = "assistant"
    about = {"id": turn["id"], "created": 1, "model": request["model"]}
    if request.get("stream"):
        yield data(
            **about, object="chat.completion.chunk", choices=[{"index": 0, "delta": said, "finish_reason": reason}]
        )
        yield "data: [DONE]\n\n"
    else:
        choice = {"index": 0, "message": said, "finish_reason": reason}
        yield json.dumps(dict(**about, object="chat.completion", choices=[choice]))


def google_stream(turn, _):
    if "tool" in turn:
        part = {"functionCall": {"id": turn["id"], "name": turn["tool"], "args": turn["input"]}}
    else:
        part = {"text": turn["text"]}
    yield data(candidates=[{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}])


def bedrock_frames(answer):
    """The events of `answer` in AWS's binary event stream."""
    fields = [(b":event-type", b"chunk"), (b":content-type", b"application/json"), (b":message-type", b"event")]
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in fields)
    for text in re.findall("^data: (.*)", answer, re.MULTILINE):
        payload = json.dumps({"bytes": base64.b64encode(text.encode()).decode()}).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        yield frame + struct.pack(">I", zlib.crc32(frame))


BEDROCK = "invoke-with-response-stream"
PROTOCOLS = {
    BEDROCK: anthropic_messages,
    "streamRawPredict": anthropic_messages,
    "messages": anthropic_messages,
    "responses": openai_responses,
    "completions": openai_chat,
    "streamGenerateContent": google_stream,
}


def next_turn(script, body):
    number = 1 + max(map(int, re.findall(r"scripted_turn_(\d+)", body)), default=-1)
    if script["cue"] not in body or number >= len(script["turns"]):
        return {"id": "farewell", "text": script["farewell"]}
    turn = {"id": f"scripted_turn_{number}", **script["turns"][number]}
    if "text" in turn:
        turn["text"] = f"This is {turn['id']}\n\n{turn['text']}"
    return turn


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        # What cannot be read cannot be searched for secrets, so it must not get an answer.
        if "Content-Length" not in self.headers or "Content-Encoding" in self.headers:
            return self.send_error(415)
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with open(self.server.folder / "heard", "ab", buffering=0) as heard:
            heard.write(f"{self.path}\n{self.headers}{body}\n".encode())
        protocol = PROTOCOLS.get(re.split("[/:]", self.path.partition("?")[0])[-1])
        if not protocol:
            return self.send_error(404)
        answer = "".join(protocol(next_turn(self.server.script, body), json.loads(body)))
        kind, content = "application/json" if answer.startswith("{") else "text/event-stream", answer.encode()
        if self.path.endswith(BEDROCK):
            kind, content = "application/vnd.amazon.eventstream", b"".join(bedrock_frames(answer))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        """The standard error is the command's."""


def main(folder, port, *command):
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Model)
    server.folder = Path(folder)
    server.script = json.loads((server.folder / "script.json").read_text())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

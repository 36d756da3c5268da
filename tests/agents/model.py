"""The scripted model that all the agents share: OpenAI's chat API on loopback.

    model.py COMMAND...

It runs the command with OPENAI_BASE_URL set, and ends with it. Each answer takes MODEL_MS.
"""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECONDS = int(os.environ.get("MODEL_MS", "500")) / 1000

# For each agent: its tokens for each step so far, and the calls that each step asks for.
SCRIPT = {
    "researcher": (
        1000,
        [
            [("search", "paper jam"), ("fetch", "manual")],
            [("lookup", "ticket 7")],
            [("search", "paper jam")],
            [("upload", "notes")],
            [("write", "summary")],
            [],
        ],
    ),
    "writer": (500, [[("spell", "draft")], []]),
}


def answer(messages):
    agent = "writer" if "writer" in json.dumps(messages[0]) else "researcher"
    step = sum(message["role"] == "assistant" for message in messages)
    tokens, steps = SCRIPT[agent]
    calls = [
        {
            "index": index,
            "id": f"call_{uuid.uuid4().hex[:8]}",
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps({"text": text})},
        }
        for index, (tool, text) in enumerate(steps[step])
    ]
    message = {"role": "assistant", "content": None if calls else "Open the tray."}
    usage = {
        "prompt_tokens": tokens * (step + 1),
        "completion_tokens": 10 * (step + 1),
        "total_tokens": (tokens + 10) * (step + 1),
        "prompt_tokens_details": {"cached_tokens": 400},
    }
    return message | ({"tool_calls": calls} if calls else {}), usage


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message, usage = answer(request["messages"])
        reason = "tool_calls" if "tool_calls" in message else "stop"
        reply = {"id": f"chat_{uuid.uuid4().hex[:8]}", "created": 1, "model": "mock"}
        time.sleep(SECONDS / 2)
        self.send_response(200)
        if request.get("stream"):
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            reply["object"] = "chat.completion.chunk"
            self.chunk(reply | {"choices": [{"index": 0, "delta": message}]})
            time.sleep(SECONDS / 2)
            last = {"index": 0, "delta": {}, "finish_reason": reason}
            self.chunk(reply | {"choices": [last]})
            self.chunk(reply | {"choices": [], "usage": usage})
            self.wfile.write(b"data: [DONE]\n\n")
        else:
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            time.sleep(SECONDS / 2)
            choice = {"index": 0, "message": message, "finish_reason": reason}
            reply |= {"object": "chat.completion", "choices": [choice], "usage": usage}
            self.wfile.write(json.dumps(reply).encode())

    def chunk(self, data):
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
settings = {
    "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
    "OPENAI_API_KEY": "none",
    # No vendor's own upload.
    "LANGSMITH_TRACING": "false",
    "TRACELOOP_TELEMETRY": "false",
    "TRACELOOP_METRICS_ENABLED": "false",
}
sys.exit(subprocess.call(sys.argv[1:], env=os.environ | settings))

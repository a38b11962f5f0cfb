"""A model on loopback that finds nothing, so no figure from it says anything of review quality.

Each reviewer, of whichever tool, reads one file and then finishes: a chain of two calls.
"""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FILE = "p0/f0.py"
READS = {"read_file": {"path": FILE}, "file_read": {"file_path": FILE}}
ENDS = {"finish": {"summary": "Done."}, "task_done": {"state": "DONE"}}
PROSE = "review:\n  key_issues_to_review: []\n  security_concerns: No\n"


def answer(request):
    offered = {tool["function"]["name"] for tool in request.get("tools", [])}
    has_read = any(message["role"] == "tool" for message in request["messages"])
    for name, arguments in (ENDS if has_read else READS).items():
        if name in offered:
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": "1", "type": "function", "function": function}
            return {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    return {"role": "assistant", "content": PROSE}, "stop"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.bodies.append(body)
        time.sleep(self.server.delay)
        request = json.loads(body)
        message, reason = answer(request)
        choice = {"index": 0, "delta" if request.get("stream") else "message": message}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 20, "total_tokens": 0}
        reply = {"id": "1", "choices": [{**choice, "finish_reason": reason}], "usage": usage}
        text, kind = json.dumps(reply), "application/json"
        if request.get("stream"):
            text, kind = f"data: {text}\n\ndata: [DONE]\n\n", "text/event-stream"
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.bodies, self.delay = [], 0.0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A client that exits drops its connections."""

    def take(self):
        """How many requests came, their bytes, and those that repeat no earlier one's start.

        Requests are compared as providers cache them: the tools first, and then the messages.
        """
        requests, self.bodies = [json.loads(body) for body in self.bodies], []
        texts = [json.dumps([request.get("tools"), request["messages"]]) for request in requests]
        cached = sum(
            max((len(os.path.commonprefix([text, earlier])) for earlier in texts[:at]), default=0)
            for at, text in enumerate(texts)
        )
        return len(texts), sum(map(len, texts)), sum(map(len, texts)) - cached

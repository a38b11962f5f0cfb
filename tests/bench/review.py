"""Measures how a review scales, and what it adds to its model's time. Usage: review.py PALISADE

The model is a stand-in on loopback that finds nothing, so this says nothing of review quality.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RUNS = 5
ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


class Model(BaseHTTPRequestHandler):
    """Has each reviewer read one file and then finish: a chain of two calls."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    delay = 0.0

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        time.sleep(Model.delay)
        name, arguments = ("read_file", {"path": "p0/f0.py"})
        if b'"role":"tool"' in body:
            name, arguments = ("finish", {"summary": "Done."})
        call = {
            "index": 0,
            "id": "1",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        event = {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
        reply = f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode()
        self.send_response(200)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that exits drops its connections."""


def repository(root, files, lines):
    def git(*args):
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run(
            ["git", *identity, *args], cwd=repo, env=ENV, check=True, capture_output=True
        )

    repo = Path(tempfile.mkdtemp(dir=root))
    git("init")
    git("commit", "--allow-empty", "--message", "Base")
    for index in range(files):
        path = repo / f"p{index // 50}" / f"f{index}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"v{index}_{n} = compute(order, rate={n})\n" for n in range(lines)))
    git("add", "--all")
    git("commit", "--message", "Change")
    return repo


def review(repo, port):
    """Wall seconds, and the peak memory of the largest process in MB."""
    command = [sys.argv[1], "review", "--base=HEAD~", "--head=HEAD", "--no-cache", "--format=json"]
    env = {**ENV, "HOME": str(repo.parent), "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1"}
    started = time.perf_counter()
    with subprocess.Popen(
        [*command, "--model=openai/stand-in"],
        cwd=repo,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - started
    report = json.loads(output)
    assert (report["verdict"], report["tier"]) == ("approve", "full"), report["failures"]
    return seconds, usage.ru_maxrss / 1024


def medians(repo, port):
    runs = [review(repo, port) for _ in range(RUNS)]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main():
    server = Server(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    port = server.server_address[1]
    with tempfile.TemporaryDirectory() as root:
        small, large = (medians(repository(root, files, 50), port) for files in (200, 2000))
        print(f"200 files, 10,000 lines: {small[0]:.2f} s, {small[1]:.0f} MB")
        print(f"2,000 files, 100,000 lines: {large[0]:.2f} s, {large[1]:.0f} MB")
        slower, larger = large[0] / small[0], large[1] / small[1]
        print(f"  {slower:.1f} times the time, {larger:.1f} times the memory")
        Model.delay = 1.0
        seconds, _ = medians(repository(root, 10, 30), port)
        print(f"10 files, 300 lines, 1 s a call: {seconds:.2f} s for a longest chain of 2 s")


main()

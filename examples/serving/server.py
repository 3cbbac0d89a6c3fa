"""A stand-in for an inference server: `python3 server.py PORT [MILLISECONDS_FOR_EACH_TOKEN]`.

It streams OpenAI completions. As with a real one, each token takes longer in a larger batch.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN_SECONDS = float(sys.argv[2] if len(sys.argv) > 2 else 2) / 1000
batch: set[object] = set()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        event = {"object": "text_completion", "choices": [{"index": 0, "text": " word"}]}
        batch.add(self)
        try:
            for _ in range(request.get("max_tokens", 16)):
                time.sleep(TOKEN_SECONDS * (1 + len(batch) / 4))
                self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        finally:
            batch.discard(self)
        self.wfile.write(b"data: [DONE]\n\n")


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

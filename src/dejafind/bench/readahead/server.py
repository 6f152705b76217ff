"""An HTTP server on 127.0.0.1 that serves ranges of files as slowly as a distant one would."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, BinaryIO

COUNTERS = "-counters"  # a GET of this name returns [requests, bytes] and resets them
_CHUNK = 512 << 10


class Handler(BaseHTTPRequestHandler):
    server: "Server"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        if self.path == f"/{COUNTERS}":
            body = json.dumps(self.server.take_counters()).encode()
            self.send_head(200, {"Content-Length": str(len(body))})
            self.wfile.write(body)
            return
        self.server.count(requests=1)
        time.sleep(self.server.delay)
        try:
            file = (self.server.directory / os.path.basename(self.path)).open("rb")
        except OSError:
            self.send_head(404, {"Content-Length": "0"})
            return
        with file:
            status = os.fstat(file.fileno())
            size = status.st_size
            headers = {"ETag": f'"{status.st_mtime_ns}-{size}"'}
            wanted = self.wanted_range(size)
            start, end = wanted or (0, size)
            if wanted and start >= size:
                self.send_head(416, {"Content-Range": f"bytes */{size}", "Content-Length": "0"})
                return
            if wanted:
                headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
            self.send_head(206 if wanted else 200, headers | {"Content-Length": str(end - start)})
            if self.command == "GET":
                self.send_body(file, start, end)

    def wanted_range(self, size: int) -> tuple[int, int] | None:
        match = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        return (int(match[1]), min(int(match[2]) + 1, size)) if match else None

    def send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_body(self, file: BinaryIO, start: int, end: int) -> None:
        began = time.monotonic()
        for offset in range(start, end, _CHUNK):
            count = min(_CHUNK, end - offset)
            due = max(began + (offset + count - start) / self.server.rate, self.server.reserve_link(count))
            time.sleep(max(0.0, due - time.monotonic()))
            self.server.count(sent=count)
            self.connection.sendfile(file, offset, count)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    """`delay` is seconds a request. `rate` is bytes a second for a connection, and `total_rate` for all."""

    request_queue_size = 128

    def __init__(
        self,
        directory: Path,
        delay: float = 0.0,
        rate: float = float("inf"),
        total_rate: float = float("inf"),
        handler: type[Handler] = Handler,
    ) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.directory, self.delay, self.rate, self.total_rate = directory, delay, rate, total_rate
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()
        self._requests = self._sent = 0
        self._link_free = 0.0

    def count(self, requests: int = 0, sent: int = 0) -> None:
        with self._lock:
            self._requests += requests
            self._sent += sent

    def take_counters(self) -> tuple[int, int]:
        with self._lock:
            counters = self._requests, self._sent
            self._requests = self._sent = 0
            return counters

    def reserve_link(self, count: int) -> float:
        """When `count` more bytes will have crossed the link that all connections share."""
        with self._lock:
            self._link_free = max(self._link_free, time.monotonic()) + count / self.total_rate
            return self._link_free

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a client may hang up
            super().handle_error(request, client_address)


@contextmanager
def serving(directory: Path, delay: float, rate: float, total_rate: float) -> Iterator[str]:
    """The URL of a server in a process of its own, where it does not compete for the client's GIL."""
    command = [sys.executable, "-P", __file__, *map(str, (directory, delay, rate, total_rate))]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        assert process.stdout
        yield process.stdout.readline().strip()


if __name__ == "__main__":
    _delay, _rate, _total_rate = map(float, sys.argv[2:])
    _server = Server(Path(sys.argv[1]), _delay, _rate, _total_rate)
    threading.Thread(target=_server.serve_forever, daemon=True).start()
    os.write(1, f"{_server.url}\n".encode())
    sys.stdin.read()  # ends with the parent, however that ends

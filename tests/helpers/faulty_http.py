"""A real HTTP server on 127.0.0.1 whose faults a test switches on."""

import random
import socket
import threading
import time
from contextlib import contextmanager

from dejafind.bench.readahead.server import Handler, Server

NO_END = 1 << 62  # the end of the range for a request that names none


class FaultyHandler(Handler):
    def do_GET(self):
        server = self.server
        asked = super().wanted_range(NO_END)
        server.asked.append(asked)
        server.seen.append((self.path, self.headers))
        self.fault = server.fault(*(asked or (0, NO_END))) if self.command == "GET" else None
        if location := server.redirects.get(self.path):
            self.send_head(302, {"Location": location, "Content-Length": "0"})
            return
        self.path = self.path.partition("?")[0]
        if self.fault == "stall":
            server.stalled.set()
            server.stopping.wait()
        if self.fault in ("hang up", "stall"):
            self.close_connection = True
        elif isinstance(self.fault, int):
            self.send_head(self.fault, {"Content-Length": "0"})
        else:
            super().do_GET()

    def wanted_range(self, size):
        wanted = super().wanted_range(size)
        if not wanted or self.fault in ("no ranges", "no ranges, no length", "no ranges, cut"):
            return None
        start, end = wanted
        if self.fault == "no overhang" and super().wanted_range(NO_END)[1] > size:
            return size, size
        if self.fault == "wrong range":
            return start + 1, end
        return (start, min(end, start + 10_000)) if self.fault == "less than asked" else wanted

    def send_head(self, status, headers):
        if self.fault in ("no ranges, no length", "short, no length"):
            del headers["Content-Length"]
            headers["Connection"] = "close"
        headers = headers | self.server.reply_headers
        super().send_head(status, {name: value for name, value in headers.items() if value is not None})

    def send_body(self, file, start, end):
        if self.fault in ("cut", "short, no length", "no ranges, cut"):
            end = (start + end) // 2
            self.close_connection = True
        super().send_body(file, start, end)


@contextmanager
def serve(directory, delay=0.002):
    """Set `fault` to a function of the range asked for, which returns a status, a fault's name or None.

    `reply_headers` replace those of every reply, where None leaves one out. `redirects` maps a request's
    target to a Location. The server also acts as a proxy that has the same files for every host.
    """
    with Server(directory, delay, handler=FaultyHandler) as server:
        server.fault = lambda start, end: None
        server.reply_headers, server.redirects = {}, {}
        server.asked, server.seen = [], []
        server.stalled, server.stopping = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()


@contextmanager
def dead_url():
    """A URL on a port that is ours and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/data"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def workers():
    return {thread for thread in threading.enumerate() if thread.name == "dejafind-readahead"}


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()

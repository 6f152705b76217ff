"""A result may take any time to arrive."""

import contextlib
import random
import socket
import socketserver
import threading
import time

from programs import deja


def copy_slowly(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 14):
            sink.sendall(data)
            time.sleep(len(data) / 400_000)
        sink.shutdown(socket.SHUT_WR)


def test_a_result_that_takes_over_a_second_to_transfer(cluster, tmp_path):
    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", int(cluster.address.rpartition(":")[2]))) as far:
                threading.Thread(target=copy_slowly, args=(self.request, far), daemon=True).start()
                copy_slowly(far, self.request)

    text = random.Random(0).randbytes(300_000).hex().encode() + b"\n"
    (tmp_path / "file").write_bytes(text)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        result = deja("grep", f"--scheduler=127.0.0.1:{proxy.server_address[1]}", "a", tmp_path / "file")
        proxy.shutdown()
    assert (result.returncode, result.stderr, result.stdout == text) == (0, b"", True)

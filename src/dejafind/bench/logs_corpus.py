"""Generates the rotated logs of a web service, with a random id of 32 digits in every line."""

import gzip
import os
import random
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dejafind.bench.runner import need_room
from dejafind.errors import DejaError

NAMES = ["app.log", "app.log.1", *(f"app.log.{age}.gz" for age in range(2, 8))]  # the newest first
_NEXT_ARCHIVE = ".app.log.1.gz"  # what a rotation makes of app.log.1; hidden, and so not searched
_MARKER = ".generated"
_BATCH_LINES = 2000
_BATCH_SIZE = 335_000  # about
_LAST_DAY = 1_750_000_000 // 86400 * 86400

_LEVELS = ["INFO"] * 17 + ["DEBUG", "WARN", "ERROR"]
_SERVICES = ["api", "auth", "billing", "cart", "gateway", "search"]
_REQUESTS = ["GET /v1/orders", "GET /v1/users", "GET /v2/items", "POST /v1/payments", "PUT /v1/carts"]
_STATUSES = [200] * 14 + [201, 204, 304, 404, 429, 500]
_MESSAGES = ["request completed"] * 6 + ["served from cache", "cache miss", "retrying upstream", "slow query"]


class Logs:
    """Eight files of about `size` bytes of text each. The same size always gives the same text."""

    def __init__(self, size: int) -> None:
        self._batches = max(size // _BATCH_SIZE, 1)
        chance = random.Random(0)
        self._sources = [
            f"{chance.choice(_LEVELS)} {chance.choice(_SERVICES)}[{chance.randrange(4100, 4108)}]"
            for _ in range(1000)
        ]
        self._clients = [
            f"ip=10.{chance.randrange(4)}.{chance.randrange(256)}.{chance.randrange(256)}"
            f" user={chance.randrange(10**6)}"
            for _ in range(20_000)
        ]
        self._outcomes = [
            f"status={chance.choice(_STATUSES)} took={int(chance.lognormvariate(3, 1))}ms"
            f' msg="{chance.choice(_MESSAGES)}"'
            for _ in range(5000)
        ]
        self.disk_size = self._batches * _BATCH_SIZE * 5  # at most: the archives are a third of their text

    def an_id(self, name: str, chance: random.Random) -> str:
        """The id of some line of a file."""
        lines = self._lines(NAMES.index(name), chance.randrange(self._batches))
        return chance.choice(lines).partition(" id=")[2][:32]

    def generate(self, directory: Path, on_progress: Callable[[str, int, int], None]) -> None:
        """Make the files that an earlier call has not left there. Any other directory must be empty."""
        directory.mkdir(parents=True, exist_ok=True)
        marker, recipe = directory / _MARKER, f"{self._batches} batches of {_BATCH_LINES} lines\n"
        if not any(directory.iterdir()):
            need_room(directory, self.disk_size)
            marker.write_text(recipe)
        elif not marker.exists() or marker.read_text() != recipe:
            raise DejaError(f"{directory}: is neither empty nor holds generated logs of this size")
        ages = {name: age for age, name in enumerate(NAMES)} | {_NEXT_ARCHIVE: 1}
        missing = [name for name in ages if not (directory / name).exists()]
        with ThreadPoolExecutor(1) as compressor:
            for done, name in enumerate(missing):
                on_progress(f"Generating {name}", done, len(missing))
                self._write(directory / name, ages[name], compressor)

    def _write(self, path: Path, age: int, compressor: ThreadPoolExecutor) -> None:
        """Each batch is written while the next is made. The level is that of logrotate's gzip."""
        partial = path.with_name(".partial")
        with (
            gzip.GzipFile(partial, "wb", 6, mtime=0) if path.suffix == ".gz" else open(partial, "wb") as file
        ):
            writing = compressor.submit(file.write, b"")
            for batch in range(self._batches):
                text = "".join(self._lines(age, batch)).encode()
                writing.result()
                writing = compressor.submit(file.write, text)
            writing.result()
        partial.rename(path)

    def _lines(self, age: int, batch: int) -> list[str]:
        """Lines within one second of the file's day."""
        chance = random.Random(age << 32 | batch)
        moment = time.gmtime(_LAST_DAY - 86400 * age + 86400 * batch // self._batches)
        second = time.strftime("%Y-%m-%dT%H:%M:%S", moment)
        ids = chance.randbytes(16 * _BATCH_LINES).hex(" ", 16).split()
        choices = (self._sources, _REQUESTS, range(10**6), self._clients, self._outcomes)
        fields = zip(ids, *(chance.choices(values, k=_BATCH_LINES) for values in choices), strict=True)
        return [
            f"{second}.{1000 * line // _BATCH_LINES:03}Z {source} id={id_} {request}/{item} {client} {end}\n"
            for line, (id_, source, request, item, client, end) in enumerate(fields)
        ]


def text_size(directory: Path) -> int:
    """The bytes of text in the logs. Each archive's last four bytes give its own, which is under 4 GiB."""
    total = 0
    for name in NAMES:
        with open(directory / name, "rb") as file:
            size = file.seek(-4, os.SEEK_END) + 4
            total += int.from_bytes(file.read(), "little") if name.endswith(".gz") else size
    return total


def copy(source: Path, target: Path) -> None:
    """Copy generated logs, so that a rotation leaves them as they are."""
    target.mkdir()
    for name in [*NAMES, _NEXT_ARCHIVE]:
        shutil.copyfile(source / name, target / name)


def rotate(directory: Path) -> None:
    """Do what logrotate does with `compress` and `delaycompress`. It can be done once."""
    for age in range(len(NAMES) - 1, 2, -1):
        (directory / NAMES[age - 1]).rename(directory / NAMES[age])
    (directory / _NEXT_ARCHIVE).rename(directory / NAMES[2])
    (directory / NAMES[0]).rename(directory / NAMES[1])
    (directory / NAMES[0]).touch()

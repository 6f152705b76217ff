"""An installation whose searches start their own server, as a user's do."""

import contextlib
import os
from pathlib import Path

from installed import install
from programs import run
from watching import until

from dejafind.cli.recent_searches import ENOUGH
from dejafind.engine import server_link

_MAIN = """
if "--by-itself" in sys.argv:
    with open({log!r}, "a") as log:
        log.write(".")
    from dejafind.server import daemon
    exec({changes!r})
main()
"""


def state_of(process):
    return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0]


def has_ended(process):
    """A server is not our child, and process 1 may leave it a zombie."""
    try:
        return state_of(process) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class SelfStarting:
    """`runtime` is a private XDG_RUNTIME_DIR. `changes` is Python that each server runs first."""

    def __init__(self, prefix, runtime, changes=""):
        self.launcher, self.runtime = install(prefix), runtime
        self.env = {"XDG_RUNTIME_DIR": str(runtime), "DEJA_AUTO_INDEX": "", "CI": ""}
        self._log, self._script = prefix / "starts", self.launcher.with_name("dejafind")
        self._log.touch()
        main = _MAIN.format(log=str(self._log), changes=changes)
        self._script.write_text(self._script.read_text().replace("\nmain()\n", main))

    def deja(self, *arguments, under=(), env=None, **options):
        """`under` is a command such as `nice`."""
        return run([*under, self.launcher, *arguments], env=self.env | (env or {}), text=True, **options)

    def search(self, root, *flags, times=1, **options):
        """Look for "needle", which must be found without a word on standard error."""
        for _ in range(times):
            result = self.deja("grep", *flags, "needle", cwd=root, **options)
            assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def start(self, root, **options):
        """Search until a server starts, and give its process."""
        self.search(root, times=ENOUGH, **options)
        assert self.has_tried()
        return until(self.status)["process"]

    def has_tried(self):
        """Whether a search has spawned a server. Unlike `starts`, this is known once the search ends."""
        record = self.runtime / "dejafind/starts"
        return record.exists() and record.read_text().split()[:1] not in ([], ["0"])

    def starts(self):
        return self._log.stat().st_size

    def status(self):
        with contextlib.suppress(FileNotFoundError, ConnectionError):
            env = {b"XDG_RUNTIME_DIR": bytes(self.runtime)}
            return server_link.ask(env, "status", bytes(self._script), timeout=60)

    def trees(self):
        return {os.fsdecode(tree["root"]): tree for tree in self.status()["trees"]}

    def upgrade(self):
        """Write the script anew, as an installer does."""
        (new := self._script.with_name("new")).write_bytes(self._script.read_bytes())
        new.chmod(0o755)
        new.replace(self._script)

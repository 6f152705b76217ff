"""Puts a server's status into words, for `deja watch status`, `deja doctor` and --explain."""

import os

from dejafind.output.amounts import amount, number_of
from dejafind.watch.status import ServerStatus, TreeStatus


def summary(status: ServerStatus) -> str:
    """One line: who started the server, and what it takes of its budgets."""
    parts = [f"{number_of(status['clients'], 'command')} received"]
    parts.append("{:,} of its {:,} watches taken".format(*status["watches"]))
    if "memory" in status:
        used, budget, text = *status["memory"], sum(tree.get("text", 0) for tree in status["trees"])
        parts.append(f"{_size(used)} of its {_size(budget)} of memory used, {_size(text)} of that for text")
    origin = "by itself" if status.get("by_itself") else "by hand"
    return f"process {status['process']}, started {origin}: {', '.join(parts)}"


def obstacle(status: ServerStatus) -> str:
    """Why the server would decline the searches of the process that asked; empty if it would not."""
    if status["differs"]:
        return f"the server does not serve this shell, which has another {status['differs']}"
    return "" if status["is_own"] else "the server belongs to another installation or version of dejafind"


def about_tree(tree: TreeStatus) -> str:
    """One line: how much of a tree is watched, and what would let it be more."""
    if tree["untracked"]:
        return f"{name(tree['root'])}: served, but every file is checked by stamp: {tree['untracked']}"
    directories = number_of(tree["directories"], "directory", "directories")
    parts = [f"watching {directories} and {number_of(tree['files'], 'file')}"]
    if text := tree.get("text"):
        parts.append(f"{_size(text)} of text in memory")
    if tree["unsure"]:
        parts.append(f"{number_of(tree['unsure'], 'file is', 'files are')} checked by stamp")
    if not tree["settled"]:
        parts.append("catching up")
    elif tree["blind"]:
        places = ", ".join(name(path or b"./") for path in tree["blind"][:3])
        parts.append(f"all is checked by stamp under {places}")
    if tree["short_of_watches"]:
        parts.append("raise fs.inotify.max_user_watches to watch more")
    if not tree.get("by_hand", True):
        parts.append("taken on because it was searched")
    return f"{name(tree['root'])}: {'; '.join(parts)}"


def explanation(status: ServerStatus) -> list[str]:
    """The lines that end the --explain of a search that the server has answered."""
    short = [tree for tree in status["trees"] if tree["short_of_watches"] or tree["untracked"]]
    return [f"server: {summary(status)}", *[f"  {about_tree(tree)}" for tree in short]]


def name(path: bytes) -> str:
    """A path as it can be shown on one line."""
    text = os.fsdecode(path)
    return text if text.isprintable() else repr(text)


def _size(count: int) -> str:
    return amount(count, "bytes")

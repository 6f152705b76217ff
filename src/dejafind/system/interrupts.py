"""Lets a child process leave Ctrl-C to its parent."""

import signal


def ignore_interrupts() -> None:
    """Ignore SIGINT, which a terminal sends to every process of the foreground group."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

"""Standard output and error, as bytes and unbuffered: callers hand over whole batches."""

import os

from dejafind.errors import describe as describe

# The name of the link we were called through, if it is another program's, and what starts each message.
shim = ""
prefix = "deja: "


def write(data: bytes | bytearray | memoryview, descriptor: int = 1) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # the caller left its pipe non-blocking
            import select

            select.select([], [descriptor], [])


def say(text: str) -> None:
    write(os.fsencode(text + "\n"))


def note(text: str) -> None:
    """Write a line to standard error, which may be closed or full without harm."""
    if "://" in text and "@" in text:  # any message may quote an argument that is a URL
        from dejafind.readahead.passwords import without_passwords

        text = without_passwords(text)
    try:
        write(os.fsencode(text + "\n"), 2)
    except OSError:
        pass


def warn(message: object) -> None:
    note(f"{prefix}{message}")

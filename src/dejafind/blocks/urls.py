"""Tells URLs from paths, and reads them through the readahead cache."""

import os

from dejafind.query.inputs import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from dejafind.context import Context
    from dejafind.system.directory import Directory


def is_url(operand: bytes, cwd: "Directory") -> bool:
    """Whether it starts with a scheme and "://", and no file has that name."""
    scheme, found, _ = operand.partition(b"://")
    is_scheme = scheme[:1].isalpha() and scheme.translate(None, b"+-.:_").isalnum()
    return bool(found) and is_scheme and not cwd.exists(operand, follow=False)


def shown_name(operand: bytes, cwd: "Directory") -> bytes:
    """The name that an operand has in results and errors. That of a URL has *** in place of its password."""
    if not is_url(operand, cwd):
        return operand
    from dejafind.passwords import without_passwords

    return os.fsencode(without_passwords(os.fsdecode(operand)))


def url_stream(url: bytes, ctx: "Context", storage_options: "dict[str, Any] | None" = None) -> Stream:
    """The input for a URL. Nothing is fetched until the pipeline opens it."""

    def open_stream() -> "Any":
        from dejafind.readahead.one_version import open_one_version

        return open_one_version(os.fsdecode(url), storage_options)

    return Stream(shown_name(url, ctx.cwd), open_stream)

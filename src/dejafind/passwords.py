"""Keeps the passwords in URLs out of names and messages."""

import re
from urllib.parse import unquote

_MASK = "***"
# A password runs from the first colon to the last @ before the path. The second alternative is for one that
# holds an unescaped / ? or #. It excludes a port, and the :: that chains fsspec's URLs.
_PASSWORD = re.compile(r"(://[^:/?#\[]*:)([^/?#]+|(?!:|\d*[/?#]).+)@")


def without_passwords(text: str) -> str:
    """The text, with *** in place of the password of each URL in it."""
    return _PASSWORD.sub(rf"\1{_MASK}@", text)


def without_passwords_of(url: str, message: str) -> str:
    """As `without_passwords`, for a library's message, which may also quote the password of `url` alone."""
    message = without_passwords(message)
    for _, password in _PASSWORD.findall(url):
        for part in filter(None, [unquote(password), *re.split(r"[/?#]", password)]):
            message = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", _MASK, message)
    return message

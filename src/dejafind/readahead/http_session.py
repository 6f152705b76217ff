"""The HTTP session of `open`: it sends a URL as typed, and chooses a proxy anew after each redirect.

By default aiohttp re-quotes every URL, which breaks a signature, and keeps the first request's proxy.
"""

import ipaddress
import re
import urllib.request
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

_ILLEGAL_IN_URL = re.compile(r"%(?![0-9A-Fa-f]{2})|[^A-Za-z0-9%._~:/?@!$&'()*+,;=\[\]-]")


def http_filesystem(options: dict[str, Any]) -> Any:
    """An fsspec file system with that session. The caller's `options` override ours."""
    request_class = _AsTypedRequest if "proxy" in options else _ProxiedRequest
    client = {"request_class": request_class, "requote_redirect_url": False}
    client |= options.get("client_kwargs") or {}
    return HTTPFileSystem(**{"encoded": True, **options, "client_kwargs": client})


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for the URL. This machine is never reached through one."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    if local or urllib.request.proxy_bypass(host):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _escape(text: str) -> str:
    return _ILLEGAL_IN_URL.sub(lambda match: quote(match[0], errors="surrogateescape"), text)


class _AsTypedRequest(aiohttp.ClientRequest):
    """Escapes only the characters that a URL cannot hold."""

    def __init__(self, method: str, url: URL, **options: Any) -> None:
        escaped = URL.build(
            scheme=url.scheme,
            authority=URL(f"//{url.raw_authority}").raw_authority,  # applies IDNA to the host
            path=_escape(url.raw_path),
            query_string=_escape(url.raw_query_string),
            encoded=True,
        )
        super().__init__(method, escaped, **options)


class _ProxiedRequest(_AsTypedRequest):
    """Also takes its proxy from the environment. aiohttp makes a new request for each redirect."""

    def __init__(self, method: str, url: URL, **options: Any) -> None:
        if proxy := proxy_for(str(url)):
            options["proxy"] = URL(proxy)
        super().__init__(method, url, **options)

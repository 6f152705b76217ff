"""Where a URL's request goes, how it is spelled, and that its password is never shown."""

import base64
import traceback

import pytest
from faulty_http import dead_url, serve
from programs import deja

import dejafind
from dejafind import readahead
from dejafind.passwords import without_passwords

TEXT = b"needle\n"
SECRET = "s3cret"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "data").write_bytes(TEXT)
    with serve(tmp_path) as server:
        yield server


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    with serve(tmp_path) as proxy:
        monkeypatch.setenv("http_proxy", with_password(proxy.url))
        monkeypatch.setenv("no_proxy", "near.invalid")
        yield proxy


def read(url, **storage_options):
    with readahead.open(url, storage_options=storage_options) as file:
        return file.read()


def targets(server):
    return [target for target, _ in server.seen]


def with_password(url, password=SECRET):
    return url.replace("://", f"://user:{password}@", 1)


def basic(password):
    return "Basic " + base64.b64encode(f"user:{password}".encode()).decode()


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("/a%2Fb%7e%3A/data?sign=%2F%7E%3A+%2b&list[]=~", "/a%2Fb%7e%3A/data?sign=%2F%7E%3A+%2b&list[]=~"),
        ("/a b/100%/data?q=a b%2F#part", "/a%20b/100%25/data?q=a%20b%2F"),
    ],
)
def test_a_url_and_a_redirect_go_as_typed(server, typed, sent):
    server.redirects["/moved"] = typed
    assert read(server.url + typed) == read(f"{server.url}/moved") == TEXT
    assert targets(server) == [sent, "/moved", sent]


def test_a_url_outside_ascii_is_encoded(server, proxy):
    assert read("http://bücher.invalid/é/data") == TEXT
    assert targets(proxy) == ["http://xn--bcher-kva.invalid/%C3%A9/data"]


def test_the_proxy_is_chosen_for_each_redirect(server, proxy):
    server.redirects["/first"] = "http://far.invalid/second"
    proxy.redirects["http://far.invalid/second"] = f"{server.url}/data"
    assert read(f"{server.url}/first") == TEXT
    assert (targets(server), targets(proxy)) == (["/first", "/data"], ["http://far.invalid/second"])
    assert proxy.seen[0][1]["Proxy-Authorization"] == basic(SECRET)
    assert not any("Proxy-Authorization" in headers for _, headers in server.seen)


def test_a_proxy_in_the_options_replaces_that_of_the_environment(server, proxy):
    assert read("http://far.invalid/data", proxy=server.url) == TEXT
    assert (targets(server), targets(proxy)) == (["http://far.invalid/data"], [])


def test_the_password_goes_to_its_own_server_only(server, proxy):
    server.redirects = {"/first": "/second", "/second": f"{proxy.url}/data"}
    assert read(with_password(f"{server.url}/first", "a%2Fb")) == TEXT
    sent = [headers["Authorization"] for _, headers in server.seen + proxy.seen]
    assert sent == [basic("a/b"), basic("a/b"), None]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://user:a:b@c@host:80/x@y", "http://user:***@host:80/x@y"),
        ("ftp://:a@host", "ftp://:***@host"),
        ("http://user:a/b#c@host/x", "http://user:***@host/x"),
        ("zip://x::ftp://user:a@host/x", "zip://x::ftp://user:***@host/x"),
        ("http://host:80/x@y", "http://host:80/x@y"),
        ("http://[::1]/x@y", "http://[::1]/x@y"),
        ("http://user@host/a:b@c", "http://user@host/a:b@c"),
    ],
)
def test_only_the_password_is_masked(text, shown):
    assert without_passwords(text) == shown


@pytest.mark.parametrize(
    "command",
    [
        "grep -H --explain needle",
        "grep -l --sort path needle",
        "grep --json needle",
        "grep -H --color always --hyperlink-format default needle",
        "grep -H --pre cat needle",
        "grep --files",
        "grep -f",
        "wc",
        "wc -r",
        "wc --files0-from",
        "find needle",
        "index",
    ],
)
def test_no_command_prints_the_password(server, command):
    result = deja(*command.split(), *(with_password(f"{server.url}/{name}") for name in ("data", "missing")))
    assert SECRET.encode() not in result.stdout + result.stderr
    assert b"user:***@" in result.stdout + result.stderr


def test_no_result_holds_the_password(server):
    url = with_password(f"{server.url}/data")
    with readahead.open(url) as file:
        assert file.name == with_password(f"{server.url}/data", "***")
        shown = repr([file, *dejafind.grep("needle", [url, file]), dejafind.wc(url)])
    assert SECRET not in shown
    assert shown.count("user:***@") >= 3


@pytest.mark.parametrize("use", [read, dejafind.wc, lambda url: list(dejafind.grep("needle", url))])
def test_no_exception_shows_the_password(server, use):
    server.redirects["/loop"] = "/loop"
    with dead_url() as dead:
        urls = [dead, f"{server.url}/missing", f"{server.url}/loop", "http://127.0.0.1:port/"]
        urls += [dead.replace("http", scheme) for scheme in ("ftp", "unknown", "simplecache::http")]
        malformed = with_password(dead.replace("http", "ftp"), f"{SECRET}/{SECRET}")
        for url in [*map(with_password, urls), malformed]:
            with pytest.raises(OSError, match=r"user:\*\*\*@") as raised:
                use(url)
            assert SECRET not in "".join(traceback.format_exception(raised.value))

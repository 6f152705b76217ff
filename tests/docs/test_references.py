"""Whatever points into the manual leads somewhere, and the manual names all that is public."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

import pytest
from documents import PAGES, inline, tokens
from installed import CHECKOUT

import dejafind
from dejafind.store import settings_syntax

_CODE = ("src", "native", "launcher", "tests", "scripts", "build-aux", ".ci")


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = [text.content for start, text in pairwise(tokens(page)) if start.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def leads_somewhere(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(str(path.resolve().relative_to(CHECKOUT))))


def links(page):
    """The path and the anchor of each link or image that stays in the project."""
    urls = [
        urlsplit(link.attrGet("href") or link.attrGet("src")) for link in inline(page, "link_open", "image")
    ]
    here = CHECKOUT / page
    return [(here.parent / url.path if url.path else here, url.fragment) for url in urls if not url.scheme]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    assert [f"{path}#{anchor}" for path, anchor in links(page) if not leads_somewhere(path, anchor)] == []


def test_every_page_is_linked_from_another():
    linked = {path.resolve() for page in PAGES for path, _ in links(page) if path != CHECKOUT / page}
    assert [page for page in PAGES if CHECKOUT / page not in linked] == ["README.md"]


def test_the_pages_that_the_code_names_exist():
    files = [*CHECKOUT.glob("*"), *(path for top in _CODE for path in (CHECKOUT / top).rglob("*"))]
    named = [
        (str(file.relative_to(CHECKOUT)), page, anchor)
        for file in files
        if file.is_file() and "__pycache__" not in file.parts
        for page, anchor in re.findall(
            r"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?", file.read_text(errors="replace")
        )
    ]
    assert named
    assert [one for one in named if not leads_somewhere(CHECKOUT / one[1], one[2])] == []


def test_every_public_name_is_documented():
    page = (CHECKOUT / "docs/python.md").read_text()
    assert [name for name in dejafind.__all__ if not re.search(rf"`(dejafind\.)?{name}`", page)] == []


def test_every_setting_is_documented():
    page = (CHECKOUT / "docs/settings.md").read_text()
    assert [name for name in settings_syntax._SETTINGS if f"| `{name}` |" not in page] == []

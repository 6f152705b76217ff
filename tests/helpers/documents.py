"""The pages of the manual, their fenced blocks, and which test runs each block."""

import functools
import subprocess
from typing import NamedTuple

from installed import CHECKOUT
from markdown_it import MarkdownIt
from programs import run

PAGES = [
    "README.md",
    "ARCHITECTURE.md",
    *sorted(str(page.relative_to(CHECKOUT)) for page in CHECKOUT.glob("docs/**/*.md")),
]

# The blocks that need more than a shell or Python: for each test, their pages and how they start.
# tests/docs/test_examples.py runs all others.
CLAIMS = {
    "launcher/test_wheel.py::test_pipx": [("README.md", "pipx install"), ("docs/guide.md", "pipx install")],
    "opencl/test_example.py::test_the_example_of_the_manual": [("docs/opencl.md", "deja grep --device")],
    "docs/test_guide.py::test_removal_leaves_nothing": [
        ("docs/settings.md", "cap ="),
        ("docs/server.md", "mkdir -p ~/.config/systemd"),
        ("docs/guide.md", "systemctl --user disable"),
        ("docs/guide.md", "deja watch stop"),
    ],
    "docs/test_examples.py::test_the_settings_take_effect": [("docs/settings.md", "cap =")],
    **{
        f"docs/test_integrations.py::{test}": [("docs/integrations.md", start) for start in starts]
        for test, starts in {
            "test_the_shims_come_first_on_the_path": ["deja shims ~/.local/share/dejafind/bin\n"],
            "test_fzf_lists_files": ["export FZF_DEFAULT_COMMAND"],
            "test_fzf_searches_as_you_type_and_opens_vim": ["live()"],
            "test_grep_fills_the_quickfix_list": ["set grepprg", "vim.o.grepprg"],
            "test_emacs": ["(require 'xref)", "(let ((shims"],
            "test_an_agent_gets_every_shim": ["deja shims ~/.local/share/dejafind/bin rg"],
            "test_what_an_agent_is_told": ["Search with"],
        }.items()
    },
}


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


@functools.cache
def tokens(page):
    return MarkdownIt().enable("table").parse((CHECKOUT / page).read_text())


def inline(page, *kinds):
    """A page's inline tokens of some kinds, such as "code_inline"."""
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def blocks(page):
    """A page's blocks of code, indented ones too."""
    found = [token for token in tokens(page) if token.type in ("fence", "code_block")]
    return [Block(page, token.map[0] + 1, token.info, token.content) for token in found]


def claimed_by(request):
    """The texts of the blocks that CLAIMS gives to the running test."""
    test = f"{request.path.relative_to(CHECKOUT / 'tests')}::{request.node.originalname}"
    texts = []
    for page, start in CLAIMS[test]:
        [text] = [block.text for block in blocks(page) if block.text.startswith(start)]
        texts.append(text)
    return texts


def bash(script, **options):
    """What a terminal would show of a script, in which every command must succeed."""
    result = run(
        ["bash", "-e", "-o", "pipefail", "-c", script], stderr=subprocess.STDOUT, text=True, **options
    )
    assert result.returncode == 0, f"{script}\n{result.stdout}"
    return result.stdout

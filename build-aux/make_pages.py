"""Makes the man pages and completions that go in the wheel. meson.build runs it.

make_pages.py                     lists the man pages, before anything is compiled
make_pages.py EXTENSION OUTPUT... writes each OUTPUT, known by its name
"""

import ast
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from unittest.mock import MagicMock

SOURCE = Path(__file__).parent.parent / "src"
COMPLETIONS = {"deja.bash": "complete-bash", "_deja": "complete-zsh", "deja.fish": "complete-fish"}


def page_names():
    nodes = ast.walk(ast.parse((SOURCE / "dejafind/cli/commands.py").read_bytes()))
    commands = next(
        node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "subcommands"
    )
    return ["deja.1", *(f"deja-{name}.1" for name, _ in ast.literal_eval(commands))]


class BuildImports:
    """Finds the extension just compiled, and stands in for rich, which no flag table needs."""

    def __init__(self, extension):
        self.extension = extension

    def find_spec(self, name, path=None, target=None):
        if name == "dejafind._native":
            return spec_from_file_location(name, self.extension)
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] == "rich" else None

    def create_module(self, spec):
        return MagicMock()

    def exec_module(self, module):
        module.__path__ = []


def write(extension, outputs):
    sys.dont_write_bytecode = True  # or it would be installed with the source
    sys.path.insert(0, str(SOURCE))
    sys.meta_path.insert(0, BuildImports(Path(extension).absolute()))
    from dejafind.cli.commands import DEJA, command_module, every_command
    from dejafind.flags.generate import render

    for output in map(Path, outputs):
        name = output.stem.partition("-")[2]
        command = command_module(name).COMMAND if name else DEJA
        output.write_text(
            render(command, COMPLETIONS.get(output.name, "man"), every_command), encoding="utf-8"
        )


if sys.argv[1:]:
    write(sys.argv[1], sys.argv[2:])
else:
    print(*page_names())

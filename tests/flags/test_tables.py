"""Each flag of each command sets only names that the command has declared."""

import pytest
from commands import in_process

from dejafind.cli.commands import CacheFlags, every_command
from dejafind.flags.table import Flag, FlagValues, appends, stores

# Every flag that takes a value accepts one of these.
VALUES = ["9", "1k", "+1k", "1d", "f", "utf-8", "match:none", "default", "always", "0:0", "a=b"]


@pytest.mark.parametrize("action", [{"hiden": True}, stores("hiden"), appends("hiden")])
def test_an_unknown_name_is_an_error(action):
    with pytest.raises(AttributeError, match="hiden"):
        Flag("-H", "", action).apply(CacheFlags(), "")


class Captured(Exception):
    pass


def values_class_of(command, monkeypatch):
    """The class of what the command gives the parser, found by running it up to its first flag."""
    flag = next(command.flags())

    def capture(values, _):
        raise Captured(type(values))

    with monkeypatch.context() as patch, pytest.raises(Captured) as caught:
        patch.setattr(flag, "action", capture)
        in_process(command.name, flag.names[0], *(flag.choices or VALUES)[:1])
    return caught.value.args[0]


def accepts(flag, values, text):
    try:
        flag.apply(values, text)
    except ValueError:
        return False
    return True


# The arguments of gnu-find name files and programs, so tests/dialects/gnu_find runs each of its flags.
@pytest.mark.parametrize(
    "command",
    [one for one in every_command() if any(one.flags()) and one.name != "gnu-find"],
    ids=lambda one: one.name,
)
def test_every_flag_sets_declared_names(command, monkeypatch):
    values_class = values_class_of(command, monkeypatch)
    assert issubclass(values_class, FlagValues)
    for flag in command.flags():
        accepted = [text for text in flag.choices or VALUES if accepts(flag, values_class(), text)]
        assert accepted, flag.names

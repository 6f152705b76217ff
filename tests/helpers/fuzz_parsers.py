"""Feeds arbitrary bytes to the parsers of users' text. Anything but a clean refusal is a fault.

    pip install atheris; python tests/helpers/fuzz_parsers.py pattern|glob|ignore|flags -max_total_time=600

test_fuzz_targets.py runs the same targets on a few seeded inputs.
"""

import os
import sys
from contextlib import nullcontext, suppress

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(include=["dejafind"]) if __name__ == "__main__" else nullcontext():
    from dejafind import _native
    from dejafind.dialects import fd_flags, rg_flags, rg_values, times, wc
    from dejafind.errors import DejaError, PatternError
    from dejafind.flags.parser import InfoWanted, parse
    from dejafind.match import globs, ignore, regex, requirement  # noqa: F401 (imported to be instrumented)
    from dejafind.match.pattern import compile_pattern
    from dejafind.output import find_template

TEXT = "aab Aé\u212a_1\r\n\nx.c\t{}\n".encode() + b"\xff"
COMMANDS = [
    (fd_flags.COMMAND, fd_flags.FdFlags),
    (rg_flags.COMMAND, rg_values.RgFlags),
    (wc.COMMAND, wc.WcFlags),
]


def holds(needed, record):
    if needed is None or isinstance(needed, bytes):
        return (needed or b"") in record
    return (all if needed[0] == "and" else any)(holds(part, record) for part in needed[1])


def pattern(data):
    bits, source = int.from_bytes(data[:1]), data[1:]
    names = ("word", "whole", "crlf", "multiline", "unicode")
    options = {name: bool(bits >> at & 1) for at, name in enumerate(names)}
    case = ("sensitive", "insensitive", "smart")[(bits >> 5) % 3]
    try:
        compiled = compile_pattern([os.fsdecode(source)], case=case, **options)
    except PatternError:
        return
    text, needed = TEXT + source, compiled.requirement()
    try:
        records = compiled.matcher.records(text)
        compiled.matcher.spans(source)
    except ValueError:  # PCRE2 gave up, with a reason
        return
    assert options["multiline"] or all(holds(needed, text[start:end].lower()) for start, end in records)


def glob(data):
    try:
        source = globs.to_regex(os.fsdecode(data.replace(b"\0", b"")))
    except PatternError:
        return
    compile_pattern([source], terminator=b"\0", names=True).matcher.records(b"a/b.c\0" + data)


def ignore_file(data):
    _native.Rules(tuple(ignore.file_rules(data, len(data) % 2 == 1, lambda _: None)))


def flags(data):
    command, make_values = COMMANDS[int.from_bytes(data[:1]) % len(COMMANDS)]
    names = [name for flag in command.flags() for name in flag.names]
    # A word that starts with a high byte stands for a flag, so that the search soon reaches every one.
    words = [
        names[int.from_bytes(word[:2]) % len(names)] + os.fsdecode(word[2:])
        if word[:1] > b"\x7f"
        else os.fsdecode(word)
        for word in data[1:].split(b"\0")
    ]
    with suppress(DejaError, InfoWanted):
        parse(command, words, make_values())
    with suppress(DejaError):
        times.moment(words[0], os.environb)
    find_template.PathTemplate(os.fsencode(words[0])).fill(b"./a/b.c\0")


TARGETS = {"pattern": pattern, "glob": glob, "ignore": ignore_file, "flags": flags}

if __name__ == "__main__":
    atheris.Setup([sys.argv[0], "-max_len=120", "-timeout=600", *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()

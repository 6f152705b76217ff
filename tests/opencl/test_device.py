"""--device opencl gives the CPU's output, or says why it cannot run."""

import os
import random
import threading

import pytest
from commands import in_process
from extras import need, without
from grep_cases import FLAGS, by_deja, random_case
from programs import deja
from wc_twin import FRAGMENTS, counts_of, generated_text

from dejafind import _native
from dejafind.scan import wc

OPENCL = "--device", "opencl"
STRINGS = ["foo", "Foo", "a", "ba", "foo|x1|z", "пример", "o b", "nothing", "k"]


@pytest.mark.parametrize("locale", [0, wc.COUNT_POSIX, wc.COUNT_UTF8, wc.COUNT_UTF8 | wc.COUNT_POSIX])
def test_counts_are_the_plain_twins(device, locale):
    from dejafind.opencl.device import SPAN
    from dejafind.opencl.wc import DeviceCounter

    rules = locale | wc.COUNT_WORDS | wc.COUNT_CHARS
    texts = [generated_text(seed, seed * 30) for seed in range(30)] + [b"\n" * 2000, b"a " * 1000]
    texts += [b"x" * (SPAN - back) + fragment + b"y" * 40 for fragment in FRAGMENTS for back in range(4)]
    for text in texts:
        counts = DeviceCounter(device).count_text(wc.NOTHING, text, rules)
        assert counts[:4] == counts_of(text, bool(locale & wc.COUNT_UTF8), bool(locale & wc.COUNT_POSIX))[:4]
        assert counts == _native.count_text(wc.NOTHING, text, rules)


@pytest.mark.parametrize(
    "flags", ["", "-l", "-mw", "-c", "-r", "--block-size=100 -lwm", "--block-size=2K -j1"]
)
def test_wc(device, tmp_path, flags):
    for number in range(20):
        (tmp_path / str(number)).write_bytes(generated_text(number, number % 10 * 90))
    arguments = "wc", *flags.split(), *range(21)
    assert in_process(*arguments, *OPENCL, cwd=tmp_path) == in_process(*arguments, cwd=tmp_path)


def test_random_searches(device, tmp_path):
    flags = [flag for flag in FLAGS if flag not in ("-v", "--passthru")]
    for seed in range(int(os.environ.get("OPENCL_CASES", 300))):
        chance = random.Random(seed)
        _, stdin = random_case(seed, tmp_path)
        arguments = [word for flag in chance.choices(flags, k=chance.randrange(4)) for word in flag.split()]
        string = chance.choice(STRINGS)
        if not string.isascii() and {"-i", "-S"} & set(arguments):
            continue
        arguments += ["--no-cache", "--block-size", chance.choice(["7", "40", "1M"]), "-e", string]
        arguments += chance.choice([["."], ["d/f1", "missing"], ["-"]])
        assert by_deja([*arguments, *OPENCL], tmp_path, stdin) == by_deja(arguments, tmp_path, stdin), seed


@pytest.mark.parametrize("block_size", ["1K", "1M"])
@pytest.mark.parametrize("line", ["-nb needles", "-in NEEDLES", "-nw needles", "-c e", "needles --not x"])
def test_a_string_at_every_place_in_the_vectors(device, tmp_path, block_size, line):
    for length in range(0, 1100, 7):
        (tmp_path / f"{length:04}").write_bytes(b"x" * length + b" needles")
    (tmp_path / "all").write_bytes(b"".join(b"-" * length + b"needles\nneedle\n" for length in range(140)))
    (tmp_path / "folded").write_text("needle\u017f\n" + "hay\n" * 400 + "NEEDLE\u017f\n")
    arguments = "grep", "--stats", "--block-size", block_size, *line.split(), "."
    expected = in_process(*arguments, cwd=tmp_path)
    assert in_process(*arguments, *OPENCL, cwd=tmp_path) == expected
    assert expected[0] == 0


@pytest.mark.parametrize("line", ["wc", "grep needle"])
def test_the_device_does_the_work_while_the_next_block_is_read(device, tmp_path, monkeypatch, line):
    from dejafind.blocks.large_files import LargeFile

    (tmp_path / "file").write_bytes(b"a needle\n" * 1000)
    read_into, run, read_on, runs = LargeFile.read_into, device.run, threading.Event(), []

    def reading(file, buffer, filled, wanted, offset):
        if offset:
            read_on.set()
        return read_into(file, buffer, filled, wanted, offset)

    monkeypatch.setattr(LargeFile, "read_into", reading)
    monkeypatch.setattr(device, "run", lambda *arguments: runs.append(read_on.wait(20)) or run(*arguments))
    assert in_process(*line.split(), "-j1", "--block-size=1K", "file", *OPENCL, cwd=tmp_path)[0] == 0
    assert runs == [True] * 9


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("wc -L", "--max-line-length"),
        ("wc --scheduler 127.0.0.1:0", "--scheduler"),
        ("grep -v a", "--invert-match"),
        ("grep -U a", "--multiline"),
        ("grep --passthru a", "--passthru"),
        ("grep a+", "not regexes"),
        ("grep a|", "empty"),
        ("grep -i é", "ASCII"),
    ],
)
def test_refusals(line, reason):
    need("pyopencl", "opencl")
    status, output, said = in_process(*line.split(), os.devnull, *OPENCL)
    assert (status, output, said.count(b"\n")) == (1 if line.startswith("wc") else 2, b"", 1)
    assert reason.encode() in said


def test_without_a_device(tmp_path):
    need("pyopencl", "opencl")
    nowhere = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    result = deja("wc", *OPENCL, os.devnull, env=nowhere)
    assert (result.returncode, result.stdout) == (1, b"")
    assert result.stderr.startswith(b"deja: no OpenCL device was found")


def test_without_the_extra(tmp_path):
    result = deja("grep", *OPENCL, "a", os.devnull, env=without("pyopencl", tmp_path))
    assert result.returncode == 2
    assert result.stderr == b"deja: --device opencl needs pyopencl: pip install 'dejafind[opencl]'\n"

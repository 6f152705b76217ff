import json
import mmap
import platform
import re
import subprocess
from pathlib import Path

import pytest
from installed import program
from programs import deja

from dejafind import _native
from dejafind.bench import memory
from dejafind.bench.runner import Bench

NATIVE = Path(__file__).parents[2] / "native"
LOOPS = [name for name, supported in _native.memory_loops().items() if supported]

# How each word of a loop's name looks in objdump's output.
INSTRUCTIONS = {
    "x86_64": {
        "load": r"movdqa +\(%r\w+\),%xmm0",
        "ntload": r"movntdqa +\(%r\w+\),%xmm0",
        "store": r"movdqa +%xmm0,\(%r\w+\)",
        "ntstore": r"movntdq +%xmm0,\(%r\w+\)",
        "clflush": r"clflush ",
        "clflushopt": r"clflushopt ",
        "clwb": r"clwb ",
        "fence": r"[sm]fence",
    },
    "aarch64": {
        "load": r"ldp\s+q0, q1, \[x",
        "ntload": r"ldnp\s+q0, q1, \[x",
        "store": r"stp\s+q0, q0, \[x",
        "ntstore": r"stnp\s+q0, q0, \[x",
        "dc-cvac": r"dc\s+cvac",
        "dc-cvap": r"dc\s+cvap|sys\s+#3, C7, C12, #1",
        "fence": r"dsb\s+sy",
    },
}


def disassemble(objdump, binary):
    """Each function's instructions, by address."""
    text = subprocess.check_output([program(objdump), "-d", "--no-show-raw-insn", binary], text=True)
    return {
        name: {int(at, 16): line for at, line in re.findall(r"(?m)^ *([0-9a-f]+):\t(.*)$", body)}
        for name, body in re.findall(r"(?s)<(\w+)>:\n(.*?)(?:\n\n|\Z)", text)
    }


def repeated(function):
    """The instructions that lie between a backward jump and its target."""
    jumps = [(at, re.search(r"([0-9a-f]+) <", line)) for at, line in function.items()]
    spans = [range(int(target[1], 16), at) for at, target in jumps if target]
    return "\n".join(line for at, line in function.items() if any(at in span for span in spans))


def check_loops(functions, architecture):
    patterns = INSTRUCTIONS[architecture]
    flushes = [word for word in patterns if word.startswith(("clf", "clw", "dc-"))]
    bases = ["load", "ntload", "store", "ntstore", *(f"store+{flush}" for flush in flushes)]
    names = [*bases, *(f"{base}+fence" for base in bases)]
    for name in names:
        code = repeated(functions["loop_" + re.sub(r"\W", "_", name)])
        assert {word for word, pattern in patterns.items() if re.search(pattern, code)} == {*name.split("+")}
    assert "msync" in repeated(functions["loop_store_msync"])
    for flush in flushes:  # the pool's own
        code = repeated(functions["flush_" + flush.replace("-", "_")])
        assert [word for word in flushes if re.search(patterns[word], code)] == [flush]
    return {*names, "store+msync"}


def test_each_loop_runs_the_instructions_it_names_and_no_others():
    checked = check_loops(disassemble("objdump", _native.__file__), platform.machine())
    assert checked == set(_native.memory_loops())


def test_the_loops_for_aarch64_do_too(tmp_path):
    compiler = [program("aarch64-linux-gnu-gcc"), "-O3", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    sources = [NATIVE / "bench/memory_loops.c", NATIVE / "pool/flush.c"]
    subprocess.run([*compiler, "-I", NATIVE, *sources, "-o", tmp_path / "loops.so"], check=True)
    assert len(check_loops(disassemble("aarch64-linux-gnu-objdump", tmp_path / "loops.so"), "aarch64")) == 13


@pytest.mark.kernels
@pytest.mark.parametrize("loop", LOOPS)
def test_a_pass_visits_every_line_once(loop):
    for access in (memory.LATENCY, memory.RANDOM, memory.SEQUENTIAL):
        for size in (64, 4096, 32768):
            lines, half = mmap.mmap(-1, size), size // 64 // 2
            filled = 1 if "store" in loop else 0
            _native.time_memory_loop(loop, lines, 5, half, access.random, access.dependent)
            assert lines[:].count(0xFF) == filled * half * 64
            _native.time_memory_loop(
                loop, lines, 5 + half, size // 64 - half, access.random, access.dependent
            )
            assert lines[:].count(0xFF) == filled * size


def test_only_the_sequential_order_goes_line_by_line():
    for random in (False, True):
        lines = mmap.mmap(-1, 1 << 16)
        _native.time_memory_loop("store", lines, 0, 100, random, False)
        assert (lines[:6400] == b"\xff" * 6400) != random


@pytest.mark.kernels
def test_a_loop_refuses_what_it_cannot_run():
    lines = memoryview(mmap.mmap(-1, 4096))
    for loop, buffer in (
        ("pcommit", lines),
        ("load", lines[:0]),
        ("load", lines[:192]),
        ("load", lines[8:72]),
    ):
        with pytest.raises(ValueError, match=r"no loop|power of two"):
            _native.time_memory_loop(loop, buffer, 0, 1, True, True)


def test_every_table_is_filled_and_a_missing_instruction_is_named(tmp_path, monkeypatch):
    loops = _native.memory_loops() | {"ntload": False}
    monkeypatch.setattr(_native, "memory_loops", lambda: loops)
    monkeypatch.setattr(memory, "_size_beyond_the_caches", lambda quick: 1 << 16)
    with Bench("memory", path=tmp_path, quick=True, runs=1) as bench:
        memory.run(bench)
    *by_loop, msync, latency_sweep, throughput_sweep, study = bench.results.filled_tables()
    assert (len(by_loop), len(msync.figures)) == (3, 6)
    apart = ("ntload", "store+msync")
    for table in by_loop:
        assert [row[0] for row in table.grid()[1:]] == [name for name in LOOPS if name not in apart]
        assert len(table.grid()[0]) == 3
    for table in (latency_sweep, throughput_sweep):
        assert [row[0] for row in table.grid()[1:]] == ["16 KiB", "64 KiB"]
    assert [figure.remark.split(": ")[1] for figure in study.figures[:3]] == ["3x", "43%", "33%"]
    assert any(re.search(r"lacks .*ntload", note) for note in bench.results.notes)
    assert list(tmp_path.iterdir()) == []


def test_the_command_says_when_both_columns_are_dram(tmp_path):
    result = deja("bench", "memory", tmp_path, "--quick", "--json", "--only", "load latency")
    found = json.loads(result.stdout)
    assert "is not DAX, so both columns are DRAM" in found["notes"][0]
    assert [figure["label"] for figure in found["tables"][0]["figures"]] == ["file / DRAM"]

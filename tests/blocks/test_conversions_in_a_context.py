"""Decompressors and preprocessors see the caller's directory and environment, not the process's."""

import gzip
import os
import threading

import pytest

from dejafind.blocks import pipeline
from dejafind.blocks.urls import is_url
from dejafind.context import process_context
from dejafind.query.inputs import ExplicitPaths, Stream
from dejafind.query.reading import ReadSpec
from dejafind.system.directory import Directory


@pytest.fixture
def ctx(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "scratch").mkdir()
    env = {b"PATH": b"bin:" + os.environb[b"PATH"], b"WORD": b"theirs", b"TMPDIR": b"scratch"}
    return process_context().replace(cwd=Directory().enter(bytes(tmp_path)), env=env)


def install(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def text_of(given, ctx, **read):
    results = list(pipeline.run([given], lambda block: bytes(block.data), ReadSpec(**read), ctx))
    assert not any(block.errors() for block, _ in results)
    return b"".join(text for _, text in results)


def test_a_preprocessor_runs_as_the_caller_would_run_it(tmp_path, ctx):
    install(tmp_path / "bin/show", 'echo "$WORD ${HOME-no home}"; cat "$1" -')
    (tmp_path / "a").write_text("text\n")
    assert text_of(ExplicitPaths([b"a"]), ctx, preprocessor="show") == b"theirs no home\ntext\ntext\n"


def test_globs_start_from_the_callers_directory(tmp_path, ctx):
    install(tmp_path / "bin/show", "echo converted")
    (tmp_path / "a").write_text("text\n")
    given = ExplicitPaths([bytes(tmp_path.resolve() / "a")])
    assert text_of(given, ctx, preprocessor="show", preprocessor_globs=(b"/a",)) == b"converted\n"


@pytest.mark.parametrize("io", ["auto", "direct"])
def test_a_decompressor_is_sought_on_the_callers_path(tmp_path, ctx, io):
    install(tmp_path / "bin/brotli", "echo unpacked")
    (tmp_path / "a.br").write_text("packed\n")
    (tmp_path / "b.gz").write_bytes(gzip.compress(b"zipped\n"))
    given = ExplicitPaths([b"a.br", b"b.gz"])
    assert text_of(given, ctx, decompress=True, io=io) == b"unpacked\nzipped\n"
    for path in (b"scratch", b""):
        assert text_of(given, ctx.replace(env={b"PATH": path}), decompress=True, io=io) == b"packed\nzipped\n"


def test_a_url_is_copied_under_the_callers_tmpdir(tmp_path, ctx):
    install(tmp_path / "bin/show", 'echo "$1"')
    url = Stream(b"memory://a.txt", lambda: open(os.devnull, "rb"))  # noqa: SIM115
    assert text_of(url, ctx, preprocessor="show").startswith(bytes(tmp_path.resolve() / "scratch/deja-"))


def test_a_file_in_the_callers_directory_is_no_url(tmp_path, ctx):
    (tmp_path / "s3:/bucket").mkdir(parents=True)
    assert is_url(b"s3://bucket", Directory())
    assert not is_url(b"s3://bucket", ctx.cwd)


def test_another_thread_unpacks_a_later_archive_to_its_end(tmp_path, ctx):
    for name in ("a.gz", "b.gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"line\n" * 1000))
    later_has_ended = threading.Event()

    def task(block):
        if block.names == b"b.gz\0" and block.last:
            later_has_ended.set()
        return block.offset != 25 or block.names != b"a.gz\0" or later_has_ended.wait(20)

    read = ReadSpec(decompress=True, block_size=5)
    results = pipeline.run([ExplicitPaths([b"a.gz", b"b.gz"])], task, read, ctx, threads=2)
    assert all(result for _, result in results)

"""Logs: large, compressed, rotated and growing files. Sizes are scaled down, for many sections."""

import gzip
import os
import random
import shutil
import subprocess
import time

import pytest
from commands import in_process
from content_searches import FILLER
from log_files import PACKERS, explained, fates, id_in, log_text
from searches import cache_directory
from trees import make
from watching import Watcher

import dejafind
from dejafind import _native
from dejafind.blocks import excerpts
from dejafind.contents import (
    background,
    log_building,
    log_filter,
    log_indexing,
    log_planning,
    log_writing,
    logs,
    upkeep,
)
from dejafind.contents.logs import LogIndex
from dejafind.engine import filtering, grep
from dejafind.output.amounts import amount
from dejafind.store.store import Store

ABSENT = "5f0c1d9e7b3a48e2a6c4d8f1b2e3a497"
TEXTS = {"app.log": log_text(0), "app.log.1": log_text(1), "app.log.2.gz": log_text(2)}


@pytest.fixture(autouse=True)
def small_sections(monkeypatch):
    monkeypatch.setattr(log_building, "PIECE_BYTES", 3 << 10)
    monkeypatch.setattr(log_building, "SECTION_BYTES", 64 << 10)
    monkeypatch.setattr(log_building, "FILTER_SHARE", 0.4)
    monkeypatch.setattr(log_building, "POINT_SPACING", 20_000)
    monkeypatch.setattr(log_filter, "_LONGEST_RUN", 30_000)
    monkeypatch.setattr(grep, "_WORTH_A_POOL", 100_000)


@pytest.fixture
def built(monkeypatch):
    """The sizes of the sections whose filters were made."""
    sizes, make_filters = [], log_building.make_filters
    monkeypatch.setattr(
        log_building,
        "make_filters",
        lambda one, buffer: (sizes.append(one.size), make_filters(one, buffer))[1],
    )
    return sizes


@pytest.fixture
def jobs(monkeypatch):
    """What searches ask of an indexer, which `run_job` then does in this process."""
    started = []
    monkeypatch.setenv("DEJA_AUTO_INDEX", "1")
    monkeypatch.setattr(background, "WORTH_INDEXING", 100_000)
    monkeypatch.setattr("dejafind.cli.recent_searches.count", lambda *_: None)
    monkeypatch.setattr("dejafind.system.processes.lower_priority", lambda *_, **__: None)
    monkeypatch.setattr("dejafind.system.processes.spawn_detached", lambda words, _: started.append(words))
    state = background.write_indexer_state
    monkeypatch.setattr(background, "write_indexer_state", lambda lock, _, cost: state(lock, 0, cost))
    monkeypatch.chdir("/")  # the indexer changes it
    return started


def run_job(jobs):
    words = [*map(os.fsdecode, jobs[-1])]
    jobs.clear()
    assert in_process(*words[words.index("index") :]) == (0, b"", b"")


def write(root, texts):
    for name, text in texts.items():
        (root / name).write_bytes(PACKERS.get(name.rpartition(".")[2], bytes)(text))
    return root


def index(root, *flags):
    status, output, messages = in_process("index", *flags, root)
    assert (status, messages) == (0, b"")
    return output.decode()


def store_of(root):
    return Store(cache_directory(), bytes(root))


@pytest.fixture
def root(tmp_path):
    index(write(tmp_path, TEXTS), "-z")
    return tmp_path


FLAGS = [
    *("-n", "-b", "-c", "-l", "-o", "-w", "-i", "-a", "-q", "-m1", "-A2", "-B40", "-C3", "-C700", "--json"),
    *(
        "--stats",
        "--files-without-match",
        "--include-zero",
        "--count-matches",
        "--vimgrep",
        "--heading",
        "-U",
    ),
    *(
        "--stop-on-nonmatch",
        "--sortr=modified",
        "--sortr=path",
        "--null-data",
        "--no-mmap",
        "-j1",
        "-v",
        "--crlf",
    ),
    *("--binary", "--and=INFO", "--not=cache", "--per-file", "--io=blocked", "--block-size=4096", "-rX"),
]


@pytest.mark.kernels
def test_every_search_gives_the_live_answer(tmp_path):
    plain = log_text(3)
    texts = TEXTS | {
        "b.bz2": log_text(4),
        "c.xz": log_text(5, 1500),
        "crashed.log": plain[:100_000] + bytes(50) + plain[100_000:],
        "crashed.gz": plain[:90_000] + bytes(50) + plain[90_000:],
        "empty.gz": b"",
        "marked.log": b"\xef\xbb\xbf" + log_text(6),
        "short.gz": log_text(7, 3),
        "unended.log": log_text(8).replace(b"\n", b"\r\n")[:-2],
        "wide.gz": log_text(9, 300).decode().encode("utf-16"),
    }
    make(write(tmp_path, texts), FILLER | {"bz.txt": f"a note on {id_in(plain, 5)}\n", "plain.gz": "INFO\n"})
    index(tmp_path, "-z")
    chance, ids = random.Random(0), [text for text in texts.values() if text.count(b"id=") > 1000]

    def literal():
        lines = chance.choice(ids).splitlines()
        line = (
            lines[chance.choice([0, -1, chance.randrange(len(lines))])]
            .decode()
            .replace("\0", "")
            .strip("\ufeff")
        )
        start = chance.randrange(len(line) - 3)
        return line[start : start + chance.choice([3, 7, 12, 20, 32, 32, 60])]

    in_part = 0
    for _ in range(int(os.environ.get("LOG_CASES", 30))):
        flags = chance.sample(FLAGS, chance.randrange(4)) + ["-z"] * (chance.random() < 0.8)
        patterns = [literal() for _ in range(chance.choice([1, 1, 2, 5]))]
        patterns = [chance.choice([ABSENT, f"{one}.*ok", *[one] * 6]) for one in patterns]
        patterns = [patterns[0] + r".*\n.*INFO"] if "-U" in flags else patterns
        operands = chance.choice([[], sorted(texts), chance.sample(sorted(texts), 3), ["filler", "app.log"]])
        arguments = [*flags, *[f"-e{pattern}" for pattern in patterns], *(operands or ["."])]
        in_part += (fates(*arguments, cwd=tmp_path) or (0, 0))[1]
    assert in_part > 5


@pytest.mark.parametrize("operands", [["."], list(TEXTS)])
def test_only_the_piece_with_an_id_is_read(root, operands):
    for name, text in TEXTS.items():
        sought = id_in(text, 2900)
        assert fates("-z", sought, *operands, cwd=root) == (2, 1, 0)
        line = text.split(b"\n")[2900]
        expected = b"%s:2901:%d:%s\n" % (name.encode(), text.index(line), line)
        assert in_process("grep", "-znb", sought, *operands, cwd=root)[1].removeprefix(b"./") == expected


@pytest.mark.parametrize("flags", ["-n", "-b -C30", "-c", "-L", "-m1 -A2", "-iw", "-z", "-T -n"])
def test_gnu_grep_reads_the_same_pieces(root, flags):
    for sought in (ABSENT, id_in(TEXTS["app.log.1"], 1500)):
        for operands in (["-r", "."], [*TEXTS]):
            arguments = ["gnu-grep", *flags.split(), sought, *operands]
            pooled = in_process(*arguments, cwd=root)
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("DEJA_CACHE_DIR", str(root.parent / "no pools"))
                assert pooled == in_process(*arguments, cwd=root)
            assert pooled[0] == (sought == ABSENT)


def test_the_server_answers_from_the_index_of_logs(root):
    sought = id_in(TEXTS["app.log.2.gz"], 2000)
    with Watcher("from dejafind.engine import grep\ngrep._WORTH_A_POOL_IF_SERVED = 1") as server:
        for operands in (["."], [*TEXTS], ["."]):
            assert server.grep(root, "-znC1", sought, *operands).count(b"\n") == 3
            told = server.deja("grep", "-z", "--explain", sought, *operands, cwd=root).stderr
            assert b"logs: 2 ruled out, 1 read in part" in told
            server.catch_up()
        with open(root / "app.log", "ab") as log:
            log.write(sought.encode())
        assert server.grep(root, "-zl", sought, ".") == b"./app.log\n./app.log.2.gz\n"
        (root / "bad.Z").write_bytes(b"not compressed")  # gzip's status must reach the search
        assert server.deja("grep", "-z", sought, ".", cwd=root).returncode == 2


def test_a_stray_log_among_much_source_is_ruled_out_with_the_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr(log_planning, "_MOST_STRAY", 0.5)
    text = TEXTS["app.log"]
    index(write(tmp_path, {"table": text, **{f"{number}.c": b"int x;\n" * 900 for number in range(700)}}))
    assert "701 ruled out by the index" in explained("no_such_word", ".", cwd=tmp_path)
    assert fates(id_in(text, 2000), ".", cwd=tmp_path) == (0, 1, 0)
    with Watcher() as server:
        for _ in range(3):
            assert server.grep(tmp_path, "-c", id_in(text, 2000), ".") == b"./table:1\n"
            server.catch_up()
        told = server.deja("grep", "--explain", id_in(text, 2000), ".", cwd=tmp_path).stderr
        assert b"ruled out by the index" in told and b"logs:" not in told


def test_an_archive_that_cannot_match_is_not_opened(root, monkeypatch):
    monkeypatch.delattr(excerpts, "_open_unchanged")
    monkeypatch.delattr("dejafind.blocks.conversions.Conversions._open")
    assert in_process("grep", "-z", ABSENT, ".", cwd=root) == (1, b"", b"")
    assert in_process("grep", "-zc", "--include-zero", ABSENT, "app.log.2.gz", cwd=root)[1] == b"0\n"


def test_gzip_is_entered_near_the_id_and_other_archives_stop_after_it(tmp_path, monkeypatch):
    text, unpacked = log_text(0, 9000), []
    index(write(tmp_path, {"a.gz": text, "a.xz": text}), "-z")
    read = excerpts._Unpacked.__init__

    def counting(self, *arguments):
        read(self, *arguments)
        self._chunks = (unpacked.append(len(chunk)) or chunk for chunk in self._chunks)

    monkeypatch.setattr(excerpts._Unpacked, "__init__", counting)
    for name, line in (("a.gz", 8500), ("a.xz", 100)):
        unpacked.clear()
        assert in_process("grep", "-zc", id_in(text, line), name, cwd=tmp_path)[1] == b"1\n"
        assert 0 < sum(unpacked) < len(text) // 3


def test_an_archive_of_one_piece_is_ruled_out_or_read_whole(tmp_path):
    index(write(tmp_path, {"a.gz": (text := log_text(0, 20)), "b.gz": log_text(1, 20)}), "-z")
    assert fates("-z", id_in(text, 5), ".", cwd=tmp_path) == (1, 0, 1)


def test_without_z_an_archive_is_its_own_bytes(root):
    assert fates(id_in(TEXTS["app.log.2.gz"], 7), ".", cwd=root) == (2, 0, 0)


def test_archives_are_indexed_only_once_that_was_asked_for(tmp_path):
    index(write(tmp_path, TEXTS))
    assert "1 new, changed or not indexed: './app.log.2.gz'" in explained("-z", ABSENT, ".", cwd=tmp_path)
    assert "1 newly indexed" in index(tmp_path, "-z")
    index(write(tmp_path, {"later.gz": log_text(5)}))
    assert fates("-z", ABSENT, ".", cwd=tmp_path) == (4, 0, 0)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-3000], lambda data: data[:-8] + bytes(8), bytes.upper]
)
def test_a_damaged_archive_gives_what_ripgrep_does(tmp_path, damage):
    text = TEXTS["app.log"]
    (tmp_path / "a.gz").write_bytes(damage(gzip.compress(text)))
    index(tmp_path, "-z")
    for sought in (ABSENT, id_in(text, 5)):
        assert "1 damaged or cut short" in explained("-z", sought, ".", cwd=tmp_path)
        theirs = subprocess.run(["rg", "-z", sought, "a.gz"], cwd=tmp_path, capture_output=True)
        assert in_process("grep", "-z", sought, "a.gz", cwd=tmp_path)[:2] == (
            theirs.returncode,
            theirs.stdout,
        )


def test_a_rotation_builds_nothing_again(root, built, monkeypatch):
    (root / "app.log.2.gz").rename(root / "app.log.3.gz")
    write(root, {"app.log.2.gz": TEXTS["app.log.1"]})
    (root / "app.log").rename(root / "app.log.1")
    assert fates("-z", ABSENT, ".", cwd=root) != (3, 0, 0)
    unpacked, read = [], log_building.read_with_points
    monkeypatch.setattr(log_building, "read_with_points", lambda *given: unpacked.append(1) or read(*given))
    index(root)
    assert (built, unpacked) == ([], [1])  # only the new archive, for its restart points
    for text in TEXTS.values():
        assert fates("-z", id_in(text, 2000), ".", cwd=root) == (2, 1, 0)
    assert len(LogIndex(store_of(root))) == 3


def test_a_file_that_comes_back_is_recognised(root, built, tmp_path_factory):
    away = shutil.move(root / "app.log.1", tmp_path_factory.mktemp("away"))
    index(root)
    shutil.copy(away, root / "restored")
    index(root)
    assert built == []
    assert fates(ABSENT, ".", cwd=root) == (2, 0, 0)


def test_the_record_of_a_deleted_log_goes_after_a_day(root, monkeypatch):
    size = store_of(root).pool.size
    (root / "app.log.2.gz").unlink()
    index(root)
    monkeypatch.setattr(log_writing, "_KEPT_SECONDS", -1)
    index(root)
    assert not LogIndex(store_of(root)).has_archives
    assert store_of(root).pool.size < 0.8 * size


def test_a_file_that_grew_is_read_until_each_section_is_checked(root, built):
    text, more = TEXTS["app.log"], log_text(9, 10)
    (root / "app.log").write_bytes(text.replace(id_in(text, 4).encode(), ABSENT.encode()) + more)
    for is_indexed in (False, True):
        for sought in (ABSENT, id_in(more, 9)):
            assert in_process("grep", "-c", sought, "app.log", cwd=root)[1] == b"1\n"
            assert fates(sought, "app.log", cwd=root) == ((0, 1, 0) if is_indexed else (0, 0, 1))
        index(root)
    assert len(built) == 2  # the first section and the last


def test_a_file_that_changes_after_the_look_up_is_read_whole(root, monkeypatch):
    opening, text = excerpts._open_unchanged, TEXTS["app.log.2.gz"]

    def changed_first(*arguments):
        write(root, {"app.log.2.gz": b"first\n" + text})
        return opening(*arguments)

    monkeypatch.setattr(excerpts, "_open_unchanged", changed_first)
    assert in_process("grep", "-zno", id_in(text, 2000), ".", cwd=root)[1].startswith(b"./app.log.2.gz:2002:")


def test_a_file_that_changes_while_it_is_indexed_is_left_out(tmp_path, monkeypatch):
    make_filters = log_building.make_filters

    def then_change(*arguments):
        make_filters(*arguments)
        os.utime(tmp_path / "app.log")

    monkeypatch.setattr(log_building, "make_filters", then_change)
    index(write(tmp_path, {"app.log": TEXTS["app.log"]}), "-j1")
    store = store_of(tmp_path)
    assert [one.state for one in logs.entries_in(store.read(store.manifest.logs))] == [logs.BEING_WRITTEN]


def test_an_interrupted_run_is_taken_up_where_it_stopped(tmp_path, built, monkeypatch):
    def stop(done, total):
        if len(built) >= 8:
            raise KeyboardInterrupt

    monkeypatch.setattr(log_indexing, "_COMMIT_EVERY_BYTES", -1)
    write(tmp_path, {"app.log": (text := log_text(0, 9000))})
    with pytest.raises(KeyboardInterrupt):
        dejafind.index(tmp_path, threads=1, on_progress=stop)
    assert not fates(ABSENT, ".", cwd=tmp_path)
    built.clear()
    index(tmp_path)
    assert 0 < sum(built) < len(text) - 300_000
    assert fates(id_in(text, 1), ".", cwd=tmp_path) == (0, 1, 0)


def test_a_compaction_during_a_run_loses_nothing(root, monkeypatch):
    save = log_indexing.LogIndexer._save
    monkeypatch.setattr(log_indexing, "_COMMIT_EVERY_BYTES", 0)
    monkeypatch.setattr(
        log_indexing.LogIndexer, "_save", lambda one: upkeep.compact(store_of(root)) and save(one)
    )
    index(write(root, {"longer.log": TEXTS["app.log"] + (more := log_text(9))}))
    assert fates("-z", id_in(more, 50), ".", cwd=root) == (3, 1, 0)
    assert fates("-z", id_in(TEXTS["app.log"], 50), ".", cwd=root) == (2, 2, 0)
    assert in_process("cache", "verify")[0] == 0


@pytest.mark.kernels
@pytest.mark.parametrize("part", ["head of filters", "filters", "points", "record"])
def test_a_damaged_record_costs_only_time_and_is_mended(root, part):
    store, sought = store_of(root), id_in(TEXTS["app.log.2.gz"], 1000)
    [(entry, head)] = [one for one in log_writing.records(store.pool, store.manifest) if one.entry.format]
    section = head.section(1)
    start, length = {
        "head of filters": (section.filters.offset + 20, 8),
        "filters": (section.filters.offset + 1100, section.filters.length - 1100),
        "points": (section.points.offset, 30),
        "record": (entry.head.offset + 100, 8),
    }[part]
    with open(store.path, "r+b") as file:
        os.pwrite(file.fileno(), b"\1" * length, start)
    assert in_process("grep", "-zc", sought, "app.log.2.gz", cwd=root)[1] == b"1\n"
    assert b"parts of logs damaged" in in_process("cache", "verify")[1]
    index(root, "-z")
    assert in_process("cache", "verify")[0] == 0
    assert fates("-z", sought, ".", cwd=root) == (2, 1, 0)


@pytest.mark.parametrize("operands", [["."], ["app.log", "app.log.1"]])
def test_a_damaged_list_of_logs_is_mended_behind_a_search(root, jobs, operands):
    store = store_of(root)
    with open(store.path, "r+b") as file:
        os.pwrite(file.fileno(), b"\1" * 8, store.manifest.logs.offset + 60)
    assert in_process("grep", id_in(TEXTS["app.log"], 9), *operands, cwd=root)[1].count(b"\n") == 1
    run_job(jobs)
    assert fates(ABSENT, *operands, cwd=root) == (2, 0, 0)
    assert not jobs


def test_cache_list_counts_the_text_that_is_covered(root):
    (root / "image").write_bytes(bytes(3_000_000))
    index(root)
    assert amount(sum(map(len, TEXTS.values())), "bytes") in in_process("cache", "list")[1].decode()


def test_the_counts_are_those_of_the_text(root):
    text, stamp = TEXTS["app.log.2.gz"], _native.stamp_at(-100, bytes(root / "app.log.2.gz"))
    assert LogIndex(store_of(root)).counts(stamp, "gzip") == (3000, len(text.split()), len(text), len(text))
    assert b"3 counted from the index" in in_process("wc", "-rl", "--explain", root)[2]


def test_the_newest_logs_get_the_room_under_the_cap(tmp_path, private_home):
    make(private_home, {".config/dejafind/config.toml": 'cap = "400kB"\n'})
    for age, name in enumerate("bca"):
        os.utime(write(tmp_path, {name: log_text(name)}) / name, (0, 1000 - age))
    index(tmp_path, "-j1")
    assert "for lack of room under the cap: './a'" in explained(ABSENT, ".", cwd=tmp_path)
    assert fates(ABSENT, "b", cwd=tmp_path) == (1, 0, 0)


@pytest.mark.parametrize("name", ["large.log", "large.gz"])
def test_a_log_that_lacked_room_is_tried_again_once_there_is_some(tmp_path, private_home, jobs, built, name):
    settings = ".config/dejafind/config.toml"
    make(private_home, {settings: 'cap = "200kB"\n'})
    in_process("grep", "-z", ABSENT, ".", cwd=write(tmp_path, {name: log_text(0, 6000)}))
    [job] = jobs
    run_job(jobs)
    built.clear()
    run_job([job])
    assert "1 left out for lack of room" in explained("-z", ABSENT, ".", cwd=tmp_path)
    assert not built
    make(private_home, {settings: 'cap = "2MB"\n'})
    run_job([job])
    assert fates("-z", ABSENT, ".", cwd=tmp_path) == (1, 0, 0)


def test_a_line_longer_than_a_section_leaves_its_file_to_be_read(tmp_path):
    index(write(tmp_path, {"a.gz": b"x" * 70_000 + b" needle\n"}), "-z")
    assert "1 with a line of over" in explained("-z", "needle", ".", cwd=tmp_path)


def test_a_log_is_not_searched_when_it_takes_the_output(root):
    with open(root / "app.log", "ab") as output:
        sought = id_in(TEXTS["app.log"], 3)
        assert subprocess.run(["deja", "grep", sought, "."], cwd=root, stdout=output).returncode == 1


def test_other_credentials_do_not_use_a_record(root, monkeypatch):
    monkeypatch.setattr("dejafind.contents.segments.credentials_key", lambda: 12345)
    assert fates("-z", ABSENT, *TEXTS, cwd=root) == (0, 0, 1)


@pytest.mark.parametrize("operands", [["."], list(TEXTS)])
def test_a_search_has_its_logs_indexed_once(tmp_path, jobs, operands):
    write(tmp_path, TEXTS | {"other.log": log_text(5)})
    in_process("grep", "-z", ABSENT, *operands, cwd=tmp_path)
    run_job(jobs)
    assert fates("-z", ABSENT, ".", *[] if operands == ["."] else ["-g!other.log"], cwd=tmp_path)[1:] == (
        0,
        0,
    )
    assert fates("-z", ABSENT, *operands, cwd=tmp_path) == (3 + (operands == ["."]), 0, 0)
    assert not jobs


def test_a_growing_log_starts_no_indexer_until_it_is_rotated(tmp_path, jobs, built):
    with open(tmp_path / "app.log", "ab", 0) as log:
        for round_ in range(4):
            log.write(log_text(round_))
            said = in_process("grep", "--explain", ABSENT, ".", cwd=tmp_path)[2].decode()
            assert (len(jobs), "1 still growing" in said) == (round_ == 0, round_ > 0)
            if jobs:
                run_job(jobs)
    assert built == []
    (tmp_path / "app.log").rename(tmp_path / "app.log.1")
    in_process("grep", ABSENT, ".", cwd=tmp_path)
    run_job(jobs)
    assert fates(ABSENT, ".", cwd=tmp_path) == (1, 0, 0)


def test_a_log_that_has_been_left_alone_is_indexed_again(root, jobs):
    with open(root / "app.log", "ab") as log:
        log.write(b"more\n")
    assert "1 still growing" in explained(ABSENT, ".", cwd=root)
    assert not jobs
    os.utime(root / "app.log", (0, time.time() - logs.QUIET_SECONDS - 1))
    in_process("grep", ABSENT, ".", cwd=root)
    run_job(jobs)
    assert fates(ABSENT, ".", cwd=root) == (2, 0, 0)


def test_a_list_of_source_files_uses_and_feeds_the_segments(tmp_path, jobs, monkeypatch):
    files = {f"{number % 3}/{number}.c": f"int name_{number};\n" * 400 for number in range(40)}
    make(tmp_path, files | {"0/binary": "name_7;\0", "unnamed.c": "int name_7;\n"})
    names = [*files, "0/binary", "missing"]
    in_process("grep", "name_7;", *names, cwd=tmp_path)
    run_job(jobs)
    assert "files: 42 checked, 39 ruled out, 3 read" in explained("name_7;", *names, cwd=tmp_path)
    explained("-c", "--include-zero", "name_7;", *names, cwd=tmp_path)
    assert store_of(tmp_path).pool and not jobs
    monkeypatch.setattr(filtering, "_OPENING_COST_PER_FILE", 1 << 20)
    assert "because reading so few files is quicker" in explained("name_7;", *names, cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["-z", "INFO", "."], "3 of which most may match"),
        (["-zU", r"INFO.*\n", "."], "3 which may match, with these flags"),
        (["--pre=cat", ABSENT, "app.log"], "the text that is searched is not the files' own"),
        (["-z", ABSENT, "."], "1 unpacked by another program: './other.br'"),
        ([ABSENT, "small"], "reading so little is quicker"),
        ([ABSENT, "/dev/null"], "they have no size, or are no files"),
        (["--cache-dir=none", ABSENT, "app.log"], "there is none, and DEJA_AUTO_INDEX"),
    ],
)
def test_explain_says_why_the_index_went_unused(root, arguments, reason):
    assert reason in explained(*arguments, cwd=make(root, {"small": "text\n", "other.br": ""}))


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["-z", *TEXTS], "3 checked, 3 counted from the index"),
        (["app.log"], "because none is an archive that -z unpacks"),
        (["-rL"], "because the widths of lines are not remembered"),
        (["-z", "--cache-dir=none", *TEXTS], "because there is none, and DEJA_AUTO_INDEX"),
    ],
)
def test_wc_explains_its_use_of_the_index(root, arguments, told):
    assert told in in_process("wc", "--explain", *arguments, cwd=root)[2].decode()

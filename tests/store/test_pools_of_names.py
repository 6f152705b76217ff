"""What a search does with its pool: where it puts it, what it writes, and how it copes with a bad one."""

import os
import random
import shutil
import stat

import pytest
from searches import Found, cache_directory, checked, store_of
from trees import drop_root_powers, in_child, make, mount, settle, with_own_mounts

from dejafind import _native, pool
from dejafind.context import process_context
from dejafind.dialects.walk_rules import FD_RULES
from dejafind.query.specs import CacheSettings, CacheSpec, Selection
from dejafind.store.cache_directory import CacheDirectory
from dejafind.tree import catalog, walk

pytestmark = pytest.mark.usefixtures("quick_settling")


def wide_tree(root, directories=40):
    make(root, {f"d{d}/{'name' * 8}{n}": "" for d in range(directories) for n in range(50)})
    settle()
    return root


@pytest.fixture
def tree(tmp_path):
    return wide_tree(tmp_path / "tree", 10)


def pool_paths():
    return [os.fsdecode(path) for path, _ in cache_directory().pools()]


def test_the_pool_is_private_and_outside_the_tree(tree, private_home):
    before = Found(tree, hidden=True).paths
    [path] = pool_paths()
    assert os.path.dirname(path) == f"{private_home}/.cache/dejafind"
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    assert stat.S_IMODE(os.stat(os.path.dirname(path)).st_mode) == 0o700
    assert Found(tree, hidden=True).paths == before


def test_the_most_specific_place_wins(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/xdg")
    assert cache_directory().directory == b"/xdg/dejafind"
    monkeypatch.setenv("DEJA_CACHE_DIR", "/variable")
    assert cache_directory().directory == b"/variable"
    assert CacheDirectory(CacheSpec(directory=b"/flag"), process_context()).directory == b"/flag"


def test_no_cache_writes_nothing(tree, private_home):
    Found(tree, cache=False)
    assert os.listdir(private_home) == []


def test_a_subdirectory_or_another_spelling_reuses_the_pool(tree, monkeypatch):
    Found(tree)
    make(tree.parent, {"link": "->tree"})
    monkeypatch.chdir(tree / "d1")
    assert [checked(path).reused for path in ("", "../d2/", tree.parent / "link", "../d3/..")] == [
        1,
        1,
        11,
        11,
    ]
    assert len(pool_paths()) == 1


def test_a_change_costs_writes_in_proportion(tmp_path):
    tree = wide_tree(tmp_path / "tree")
    whole = Found(tree).written
    assert Found(tree).written == 0
    make(tree, {"d7/new": ""})
    settle()
    assert 0 < checked(tree).written < whole / 20
    assert checked(tree).reused == 41


def test_garbage_is_compacted(tree):
    whole = Found(tree).written
    sizes = []
    for number in range(12):
        make(tree, {f"d{d}/new{number}": "" for d in range(10)})
        settle()
        checked(tree)
        sizes.append(os.path.getsize(pool_paths()[0]))
    assert sizes != sorted(sizes)
    assert max(sizes) < 2 * whole + (80 << 10)
    assert checked(tree).reused == 11


def test_a_removed_subtree_is_garbage(tmp_path):
    make(tmp_path / "tree", {"kept/file": ""})
    wide_tree(tmp_path / "tree/gone")
    Found(tmp_path / "tree")
    shutil.rmtree(tmp_path / "tree/gone")
    settle()
    Found(tmp_path / "tree")
    store = store_of(tmp_path / "tree")
    assert sorted(one.path for one in catalog.listings(store.pool, store.manifest)) == [b"", b"kept/"]


def test_the_least_recently_used_pool_goes_first(tmp_path, monkeypatch):
    first, second, third = (wide_tree(tmp_path / name, 10) for name in "abc")
    Found(first)
    monkeypatch.setattr(CacheSettings, "cap", os.path.getsize(pool_paths()[0]) * 5 // 2)
    for root in (second, first, third):
        settle()
        Found(root)
    assert [store_of(root).pool is not None for root in (first, second, third)] == [True, False, True]


def test_one_pool_never_outgrows_the_cap(tree, monkeypatch):
    monkeypatch.setattr(CacheSettings, "cap", 12_000)
    assert checked(tree).written == 0
    assert sum(map(os.path.getsize, pool_paths())) <= 12_000


def test_a_huge_first_walk_saves_as_it_goes(tree, monkeypatch):
    monkeypatch.setattr("dejafind.tree.sources._MOST_UNSAVED", 1)
    monkeypatch.setattr(walk, "_FIRST_SLICE", 0)
    Found(tree)
    assert store_of(tree).pool.generation > 2
    assert checked(tree).reused == 11


@pytest.mark.parametrize("size", [0, 100, 5000, 9000])
def test_a_cut_pool_is_replaced(tree, size):
    Found(tree)
    os.truncate(pool_paths()[0], size)
    assert checked(tree).reused == 0
    assert checked(tree).reused == 11


def test_a_damaged_listing_is_read_again_and_mended(tree):
    Found(tree)
    with open(pool_paths()[0], "r+b") as file:
        file.seek(file.read().index(b"namename"))
        file.write(b"lame")
    assert checked(tree).counts == {walk.REUSED: 10, walk.READ_DAMAGED: 1}
    assert checked(tree).reused == 11


def test_a_newer_pool_is_left_alone(tree):
    Found(tree)
    with pool.open(pool_paths()[0]).transaction() as transaction:
        transaction.root = transaction.root[:8] + b"\x63" + transaction.root[9:]
    with open(pool_paths()[0], "rb") as file:
        before = file.read()
        assert checked(tree).reused == 0
    with open(pool_paths()[0], "rb") as file:
        assert file.read() == before


def test_a_search_does_not_wait_for_a_writer(tree):
    Found(tree)
    make(tree, {"d1/new": ""})
    settle()
    with pool.open(pool_paths()[0]).transaction():
        found = checked(tree)
    assert (found.reused, found.written) == (10, 0)


def test_a_read_only_home_still_answers(tree, private_home):
    def scenario():
        drop_root_powers()
        private_home.chmod(0o500)
        assert checked(tree).written == 0
        private_home.chmod(0o700)
        Found(tree)
        os.chmod(pool_paths()[0], 0o400)
        make(tree, {"d1/new": ""})
        settle()
        assert checked(tree).reused == 10

    in_child(scenario)


def test_a_full_disk_still_answers(tree, private_home):
    def scenario():
        mount("-t", "tmpfs", "-o", "size=16k", "none", private_home)
        assert [checked(tree).written for _ in range(2)] == [0, 0]

    with_own_mounts(scenario)


@pytest.mark.kernels
@pytest.mark.parametrize("resealed", [False, True])
def test_fuzzed_listings_never_crash_and_damage_never_shows(tmp_path, resealed):
    tree = make(tmp_path / "tree", {f"d{d}/e/f{n}": "" for d in range(3) for n in range(3)})
    settle()
    expected = Found(tree).paths
    store = store_of(tree)
    table = store.manifest.tables[0]
    offsets = store.pool.read(table).cast("Q")[1::2].tolist()
    rules = FD_RULES.replace(max_depth=5)
    spec = walk.WalkSpec(root=bytes(tree), real=store.tree, rules=rules, where=Selection())
    chance = random.Random(1)
    for _ in range(1500):
        data = bytearray(store.pool.data)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(min(offsets), len(data))] = chance.choice(b"\0\1\4\x7f\xff")
        for at in offsets if resealed else ():
            length = int.from_bytes(data[at + 8 : at + 12], "little")
            data[at : at + 8] = _native.checksum(data[at + 8 : at + length]).to_bytes(8, "little")
        listings = walk.ListingCache(pool=bytes(data), tables=store.tables(), learn=lambda _: None)
        batches = walk.walk(spec, listings, process_context())
        found = b"".join(batch.paths for batch in batches).replace(bytes(tree) + b"/", b"")
        assert resealed or os.fsdecode(found).split("\0")[:-1] == expected
        for at in offsets:
            listing, original = (
                _native.read_listing(bytes(data), at),
                _native.read_listing(store.pool.data, at),
            )
            assert resealed or not (listing and listing.is_intact) or listing == original

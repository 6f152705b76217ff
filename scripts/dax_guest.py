"""What the guest of prove-dax runs: `before [tests]` until it is killed, then `after COMMITS`."""

import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

from dejafind import _native, pool
from dejafind.pool import reader, writer

DAX = Path("/dax")
TREE, POOLS, COUNTER = DAX / "tree", DAX / "pools", DAX / "counter.pool"
LAST_GENERATION = DAX / "last-generation"
TRACING = Path("/sys/kernel/tracing")
DEJA = [sys.executable, "-m", "dejafind"]
FIND = ["find", "--type", "f", "needle"]
GREP = ["grep", "--files-with-matches", "haystack"]
SETTLE = 2.5  # seconds until a change is old enough for a search to remember


def check(holds: object, claim: str) -> None:
    print(f"{'ok ' if holds else 'NOT'} {claim}")
    if not holds:
        sys.exit(1)


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)


def wait_for(path: Path) -> None:
    while not path.exists():
        time.sleep(0.05)


def mount(*, new: bool) -> None:
    device = Path("/dev/pmem0")
    wait_for(device)
    if new:
        # The namespace starts raw. DAX needs page structures, which a pfn device gives it.
        bus = Path("/sys/bus/nd")
        pfn = (bus / "devices/region0/pfn_seed").read_text().strip()
        (bus / "drivers/nd_pmem/unbind").write_text("namespace0.0")
        settings = {
            "uuid": "00000000-0000-4000-8000-000000000001",
            "mode": "ram",
            "namespace": "namespace0.0",
        }
        for name, value in settings.items():
            (bus / "devices" / pfn / name).write_text(value)
        (bus / "drivers/nd_pmem/bind").write_text(pfn)
        wait_for(device)
        output("mkfs.ext4", "-q", "-b", "4096", device)
    output("mount", "-t", "ext4", "-o", "dax=always", device, DAX)
    mounted = re.search(r"/dev/pmem0 /dax ext4 \S*dax=always", Path("/proc/mounts").read_text())
    check(mounted, f"Linux {os.uname().release} mounted ext4 with dax=always")


def add_files(batch: int) -> None:
    for number in range(200):
        path = TREE / f"d{number % 20}" / f"{'straw' if number % 7 else 'needle'}-{batch}-{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("grass\n" if number % 5 else "a haystack\n")
    os.sync()
    time.sleep(SETTLE)


def right_answer(search: list[str]) -> list[str]:
    files = [path for path in TREE.rglob("*") if path.is_file()]
    if search is FIND:
        return sorted(str(path) for path in files if "needle" in path.name)
    return sorted(str(path) for path in files if "haystack" in path.read_text())


def check_search(search: list[str], when: str, *wrapper: str) -> None:
    found = sorted(output(*wrapper, *DEJA, *search, TREE).splitlines())
    check(found == right_answer(search), f"deja {search[0]} lists the right {len(found)} files {when}")


def search_generation() -> int:
    (path,) = (path for path in POOLS.rglob("*") if path.is_file() and path.read_bytes()[:8] == reader.MAGIC)
    return pool.open(path).generation


def probe_instructions() -> None:
    """Have the kernel count each run of these instructions, by uprobes on their addresses."""
    library = os.path.realpath(_native.__file__)
    probes = []
    for name in ("clwb", "clflushopt", "clflush", "sfence"):
        function = "mapping_fence" if name == "sfence" else f"flush_{name}"
        code = output("objdump", "--no-show-raw-insn", "-F", f"--disassemble={function}", library)
        ((start, offset),) = re.findall(rf"(\w+) <{function}> \(File Offset: (\w+)\):", code)
        for address in re.findall(rf"(\w+):\t{name}\b", code):
            probes.append(
                f"p:pool/{name} {library}:{int(address, 16) - int(start, 16) + int(offset, 16):#x}\n"
            )
    descriptor = os.open(TRACING / "uprobe_events", os.O_WRONLY)
    os.write(descriptor, "".join(probes).encode())
    os.close(descriptor)


def instruction_counts() -> dict[str, int]:
    counts: dict[str, int] = {}
    for name, hits in re.findall(r"(\w+) +(\d+)$", (TRACING / "uprobe_profile").read_text(), re.MULTILINE):
        counts[name] = counts.get(name, 0) + int(hits)
    return counts


def check_commit_of(search: list[str]) -> None:
    before = instruction_counts()
    (TRACING / "events/pool/enable").write_text("1")
    calls = "trace=mmap,msync,fsync,fdatasync,sync_file_range,write,pwrite64"
    check_search(
        search, "of a changed tree", "strace", "-f", "-y", "--seccomp-bpf", "-e", calls, "-o", "/tmp/calls"
    )
    (TRACING / "events/pool/enable").write_text("0")
    ran = {name: count - before[name] for name, count in instruction_counts().items()}
    trace = Path("/tmp/calls").read_text()
    maps = re.findall(rf"mmap\(.*<{POOLS}/.*", trace)
    granted = all(re.search(r"MAP_SHARED_VALIDATE\|MAP_SYNC.* = 0x", line) for line in maps)
    writable = any("PROT_WRITE" in line for line in maps)
    check(granted and writable, f"  MAP_SYNC was granted to all {len(maps)} mappings of its pool")
    counts = ", ".join(f"{name} {count}" for name, count in ran.items())
    check(ran["clwb"] and ran["sfence"] and not ran["clflush"] + ran["clflushopt"], f"  it ran {counts}")
    unwanted = re.findall(rf"msync\(|(?:sync|range|write|write64)\(\d+<{POOLS}/", trace)
    check(not unwanted, "  it called no msync, and no write or sync on a pool's file")


def record(number: int) -> bytes:
    return b"%d," % number * (number % 50 + 1)


def die_committing() -> None:
    """Stop a real search halfway through writing its slot, while a second pool takes commit after commit."""
    torn = threading.Event()

    def count() -> None:
        counter = pool.open(COUNTER, create=True)
        while True:
            with counter.transaction() as transaction:
                previous = transaction.root.ljust(pool.Extent.SIZE, b"\0")
                transaction.root = bytes(transaction.append(previous, record(counter.generation + 1)))
            if counter.generation >= 300:
                print("kill me after commit", counter.generation)

    real_write_slot = writer.Writer.write_slot

    def write_half_a_slot(self: writer.Writer, commit: writer.Commit) -> None:
        if torn.is_set():
            return real_write_slot(self, commit)
        torn.set()
        self.medium.write(commit.slot, writer._slot(commit)[:40])
        print("ok  a search has appended its changes and half written its slot")
        return count()

    from dejafind.cli.main import run
    from dejafind.context import process_context

    writer.Writer.write_slot = write_half_a_slot
    run(["find", "no such name", str(TREE)], process_context())
    check(False, "the search committed")


def before(with_tests: bool) -> None:
    mount(new=True)
    probe_instructions()
    for batch, search in enumerate((FIND, GREP)):
        add_files(batch)
        check_commit_of(search)
        check_search(search, "again")
    if with_tests:
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--color=no",
            "-p",
            "no:cacheprovider",
            "--assert=plain",
        ]
        tests = subprocess.run(
            [*pytest, f"--basetemp={DAX}/tests", "tests/pool"],
            env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        )
        check(tests.returncode == 0, "tests/pool passes on DAX")
    add_files(2)
    (TREE / "d0/needle-0-0").unlink()
    LAST_GENERATION.write_text(str(search_generation()))
    os.sync()
    die_committing()


def after(acknowledged: int) -> None:
    mount(new=False)
    with pool.open(COUNTER) as counter:
        link, whole = counter.root, counter.generation >= acknowledged
        for number in range(counter.generation, 0, -1):
            link = counter.read(pool.Extent.from_bytes(link))
            whole &= link[pool.Extent.SIZE :] == record(number)
        check(whole, f"the counting pool opens, with all {counter.generation} commits whole")
    last = int(LAST_GENERATION.read_text())
    check(
        search_generation() == last, f"the search's pool opens at commit {last}, the one before the torn slot"
    )
    for search in (FIND, GREP):
        check_search(search, "after the kill")
    check(search_generation() > last, "the same pool has taken new commits")
    print("all is well")


if __name__ == "__main__":
    if not os.path.exists("/busybox") or os.getppid() != 1:  # it would format /dev/pmem0
        sys.exit("dax_guest.py runs only in the guest of prove-dax")
    os.environ.update(DEJA_CACHE_DIR=str(POOLS), DEJA_AUTO_INDEX="0")
    if sys.argv[1] == "before":
        before("tests" in sys.argv)
    else:
        after(int(sys.argv[2]))

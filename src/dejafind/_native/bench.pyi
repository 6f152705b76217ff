from _typeshed import WriteableBuffer

CACHE_LINE: int  # the bytes that one step of a loop accesses
SYNCHRONOUS_MAP_FLAGS: int  # for mmap, to map persistent memory as a pool does

def memory_loops() -> dict[str, bool]:
    """The loops of this architecture, and whether this CPU can run each."""

def time_memory_loop(
    name: str, memory: WriteableBuffer, first: int, steps: int, random: bool, dependent: bool, /
) -> float:
    """The seconds that `steps` accesses of a 64-byte line take. Stores fill their lines with 0xff."""

def simd_levels() -> list[str]:
    """The levels this CPU can run, slowest first."""

def current_simd() -> str: ...
def use_simd(name: str, /) -> None:
    """Force a level for the whole process; ValueError if the CPU lacks it."""

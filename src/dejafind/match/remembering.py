"""Keeps recent results, for a server that meets the same pieces of patterns again and again.

It stands in for functools.lru_cache, which is too slow to import, and which cannot leave large results out.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar, TypeVarTuple, Unpack

    Result = TypeVar("Result")
    Arguments = TypeVarTuple("Arguments")

_MAX_RESULTS = 32  # of one function


def remembered(
    function: "Callable[[Unpack[Arguments]], Result]", is_small: "Callable[[Result], bool]" = lambda _: True
) -> "Callable[[Unpack[Arguments]], Result]":
    """Wraps a function whose result depends only on its arguments, and is never changed.

    Threads need no lock, since each use of the dict is one step. At worst two compute the same result.
    """
    results: dict[object, Result] = {}

    def recall(*arguments: "Unpack[Arguments]") -> "Result":
        if (known := results.get(arguments)) is not None:
            return known
        if is_small(result := function(*arguments)):
            if len(results) >= _MAX_RESULTS:
                results.clear()
            results[arguments] = result
        return result

    return recall

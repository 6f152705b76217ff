"""Turns the operands of grep and wc into inputs of the pipeline."""

from dejafind.query.inputs import ExplicitPaths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from dejafind.context import Context
    from dejafind.query.inputs import Input, Operand

_NAMES_PER_BATCH = 1024


def inputs_of(
    operands: "Iterable[Operand]", ctx: "Context", walk: "Callable[[bytes], Iterable[Input]] | None" = None
) -> "Iterator[Input]":
    """The inputs for `operands`, lazily and in order.

    With `walk`, a directory stands for its files, and so does b"" for those of the current directory.
    Without it, a directory is a file that cannot be read. A caller turns "-" into a Descriptor itself.
    """
    names: list[bytes] = []
    survey = ctx.cwd.survey(operands := tuple(operands)) if walk else None
    if survey and survey.are_all_files and b"://" not in survey.paths:  # as in a list from xargs
        paths = survey.paths.split(b"\0") if survey.kinds else []
        for start in range(0, len(paths), _NAMES_PER_BATCH):
            yield ExplicitPaths(paths[start : start + _NAMES_PER_BATCH])
        return
    for place, operand in enumerate(operands):
        others: Iterable[Input] = ()
        if not isinstance(operand, bytes):
            others = [operand]
        elif b"://" in operand and (stream := _stream_if_url(operand, ctx)):
            others = [stream]
        elif walk and survey and (not operand or survey.is_directory(place)):
            others = walk(operand)
        else:
            names.append(operand)
            if len(names) < _NAMES_PER_BATCH:
                continue
        if names:
            yield ExplicitPaths(names)
            names = []
        yield from others
    if names:
        yield ExplicitPaths(names)


def _stream_if_url(operand: bytes, ctx: "Context") -> "Input | None":
    from dejafind.blocks import urls

    return urls.url_stream(operand, ctx) if urls.is_url(operand, ctx.cwd) else None

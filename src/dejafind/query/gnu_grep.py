"""The query for matching lines by GNU grep's rules."""

from dejafind.query.grep import GrepQuery, MatchSpec


class GnuMatchSpec(MatchSpec):
    """Its `engine` is "basic", "extended", "fixed" or "perl". `binary` holds for named files too."""

    sources: tuple[bytes, ...] = ()  # in place of `patterns`, since the locale decides what the bytes mean
    drains_input: bool = False  # read standard input to its end, unless `max_count` is reached
    repositions_input: bool = False  # if it is reached, leave standard input just after the last hit


class GnuGrepQuery(GrepQuery):
    """A walk that meets `output_file` reports it as an error."""

    match: GnuMatchSpec
    may_map: bool = False
    reads_devices: bool = False  # also the FIFOs, sockets and devices that a walk finds

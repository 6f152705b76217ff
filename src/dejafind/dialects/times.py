"""Reads the spans and dates of --changed-within and --changed-before."""

import calendar
import re
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from fractions import Fraction

from dejafind.errors import DejaError
from dejafind.system.environment import in_time_zone

# From the largest unit to the smallest, which is also the order they must come in.
_UNITS = (
    "years year yrs yr y",
    "months month mos mo",
    "weeks week wks wk w",
    "days day d",
    "hours hour hrs hr h",
    "minutes minute mins min m",
    "seconds second secs sec s",
    "milliseconds millisecond millis milli msecs msec ms",
    "microseconds microsecond micros micro usecs usec µsecs µsec us µs",
    "nanoseconds nanosecond nanos nano nsecs nsec ns",
)
_RANKS = {name: rank for rank, names in enumerate(_UNITS) for name in names.split()}
_HOURS = _RANKS["h"]
_SECOND = 10**9
_NANOSECONDS = (3600 * _SECOND, 60 * _SECOND, _SECOND, 10**6, 10**3, 1)  # of hours and what follows

_NUMBER = r"\d{1,19}(?:[.,]\d{1,9})?"
_PART = re.compile(rf"({_NUMBER})\s*([a-zµ]+)(?:,\s+|\s*)|(\d{{1,19}}):(\d\d):({_NUMBER})", re.A)
_ISO = re.compile(
    rf"P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:({_NUMBER})H)?(?:({_NUMBER})M)?(?:({_NUMBER})S)?)?",
    re.I | re.A,
)


def moment(text: str, env: Mapping[bytes, bytes]) -> int:
    """The time that a span or a date means in the zone of `env`, in nanoseconds since 1970."""
    try:
        return in_time_zone(env, lambda: _local_moment(text))
    except (ValueError, OverflowError):
        raise DejaError(f"{text!r} is neither a span, such as 10h, nor a date, such as 2026-03-01") from None


def _local_moment(text: str) -> int:
    if amounts := _span(text):
        return _before_now(amounts)
    if re.fullmatch(r"@\d{1,19}", text, re.A):
        return int(text[1:]) * _SECOND
    date = datetime.fromisoformat(text)
    return int(date.replace(microsecond=0).timestamp()) * _SECOND + date.microsecond * 1000


def _span(text: str) -> dict[int, Fraction]:
    """The amount of each unit, by rank; nothing if the text is not a span."""
    sign = -1 if text.startswith("-") or text.endswith(" ago") else 1
    text = text[1:] if text.startswith(("+", "-")) else text.removesuffix(" ago")
    parts: list[tuple[int, str]] = []
    if found := _ISO.fullmatch(text):
        parts, text = [(rank, number) for rank, number in enumerate(found.groups()) if number], ""
    while found := _PART.match(text):
        if found[1]:
            parts.append((_RANKS.get(found[2], -1), found[1]))
        else:
            parts += enumerate(found.groups()[2:], _HOURS)
        text = text[found.end() :]
    ranks = [rank for rank, _ in parts]
    whole_days = all(number.isdigit() for rank, number in parts if rank < _HOURS)
    if text or -1 in ranks or ranks != sorted(set(ranks)) or not whole_days:
        return {}
    return {rank: sign * Fraction(number.replace(",", ".")) for rank, number in parts}


def _before_now(amounts: dict[int, Fraction]) -> int:
    """The time a span ago. Days and longer units follow the local calendar; shorter ones are fixed."""
    seconds, nanoseconds = divmod(time.time_ns(), _SECOND)
    years, months, weeks, days = (int(amounts.get(rank, 0)) for rank in range(_HOURS))
    now = datetime.fromtimestamp(seconds)
    year, month = divmod((now.year - years) * 12 + now.month - 1 - months, 12)
    day = min(now.day, calendar.monthrange(year, month + 1)[1])
    then = now.replace(year=year, month=month + 1, day=day)
    if weeks or days:
        then -= timedelta(weeks=weeks, days=days)
    fixed = sum(amounts.get(rank, 0) * length for rank, length in enumerate(_NANOSECONDS, _HOURS))
    return int(then.timestamp()) * _SECOND + nanoseconds - int(fixed)

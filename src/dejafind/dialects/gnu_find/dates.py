"""Reads a date as GNU programs do: the "Date input formats" of their manuals.

A text is a series of items in any order: a day, a time, a zone, a day of the week, and shifts such as "3 days
ago". What it leaves out is taken from the present, but a day without a time means its midnight.
"""

import calendar
import os
import re
import time
from collections.abc import Callable, Mapping

from dejafind.system.environment import in_time_zone

_SECOND = 10**9
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()  # noqa: SIM905
_ORDINALS = {"last": -1, "this": 0, "next": 1, "first": 1} | {word: at for at, word in enumerate(_COUNTS, 3)}
_DAYS_AWAY = {"tomorrow": 1, "yesterday": -1, "today": 0, "now": 0}
_MONTHS_IN = {"year": 12, "month": 1}
_DAYS_IN = {"fortnight": 14, "week": 7, "day": 1}
_SECONDS_IN = {"hour": 3600, "minute": 60, "min": 60, "second": 1, "sec": 1}
_UNITS = (*_MONTHS_IN, *_DAYS_IN, *_SECONDS_IN)
_NAMED_ZONES = """gmt 0 ut 0 utc 0 wet 0 z 0 bst 1 west 1 cet 1 met 1 mez 1 wat 1 cest 2 mest 2 mesz 2 eet 2
    cat 2 sast 2 eest 3 eat 3 msk 3 msd 4 ist 5.5 sgt 8 kst 9 jst 9 gst 10 nzst 12 nzdt 13 brst -2 ndt -2.5
    art -3 brt -3 adt -3 clst -3 nst -3.5 ast -4 clt -4 edt -4 est -5 cdt -5 cst -6 mdt -6 mst -7 pdt -7
    pst -8 akdt -8 akst -9 hadt -9 hst -10 hast -10 sst -12"""
_ZONES: dict[str, float] = {  # in hours east of UTC
    **{letter: hours for hours, letter in enumerate("abcdefghiklm", 1)},  # the military zones
    **{letter: -hours for hours, letter in enumerate("nopqrstuvwxy", 1)},
    **{name: float(hours) for name, hours in re.findall(r"(\S+) (\S+)", _NAMED_ZONES)},
}


def _word(*words: str) -> str:
    return f"(?:{'|'.join(words)})(?![a-z])"


def _names(names: list[str], *others: str) -> str:
    return _word(*names, *others, *[name[:3] + r"\.?" for name in names])


_PARTS = {
    "MONTH": _names(_MONTHS, "sept"),
    "WEEKDAY": _names(_WEEKDAYS, "tues", "wednes", "thur", "thurs"),
    "UNIT": _word(*[unit + "s?" for unit in _UNITS]),
    "ORDINAL": _word(*_ORDINALS),
    "MERIDIAN": _word(r"[ap]\.?m\.?"),
    "OFFSET": r"[-+] \d+(?::\d+)?",
}


def _pattern(text: str) -> str:
    """A space stands for any run of them, or none."""
    return re.sub("[A-Z]{4,}", lambda name: _PARTS[name[0]], text).replace(" ", r"\s*")


class _Date:
    """The items read so far. A method that reads one raises ValueError if it is wrong or repeated."""

    def __init__(self) -> None:
        self.year = ""  # as written, since two digits need a century
        self.day: tuple[int, int] | None = None  # the month, and the day in it
        self.clock: tuple[int, int, int] | None = None  # the hour, the minute, and nanoseconds
        self.east: int | None = None  # of UTC, in seconds
        self.is_summer: int | None = None  # if it names the local zone
        self.weekday: tuple[int, int] | None = None  # which one from now, and its number
        self.is_shifted = False
        self.months = self.days = self.nanoseconds = 0  # the shift

    def _set(self, name: str, value: object) -> None:
        if getattr(self, name) is not None:
            raise ValueError(name)
        setattr(self, name, value)

    def set_day(self, year: str | None, month: str, day: str) -> None:
        number = int(month) if month.isdigit() else [name[:3] for name in _MONTHS].index(month[:3]) + 1
        self._set("day", (number, int(day)))
        self.year = year or ""

    def set_slashed_day(self, first: str, second: str, third: str | None) -> None:
        if third and len(first) >= 4:
            self.set_day(first, second, third)
        else:
            self.set_day(third, first, second)

    def set_clock(self, hour: str, minute: str | None, second: str | None, suffix: str | None) -> None:
        hours = int(hour)
        if suffix and suffix[0] in "ap":
            if not 1 <= hours <= 12:
                raise ValueError(hour)
            hours = hours % 12 + 12 * (suffix[0] == "p")
        elif suffix:
            self._set("east", _offset(suffix))
        self._set("clock", (hours, int(minute or 0), _nanoseconds(second or "0")))

    def set_zone(self, name: str, suffix: str | None) -> None:
        name, local = name.replace(".", ""), [one.lower() for one in time.tzname]
        if self.east is not None or self.is_summer is not None:
            raise ValueError(name)
        if name in local and name not in ("utc", "gmt", "ut") and suffix in (None, "dst"):
            self.is_summer = 1 if suffix else local.index(name)
        else:
            self.east = int(_ZONES[name] * 3600) + (3600 if suffix == "dst" else _offset(suffix or "+0"))

    def set_weekday(self, ordinal: str | None, name: str) -> None:
        which = _ORDINALS[ordinal] if ordinal in _ORDINALS else int(ordinal or 0)
        self._set("weekday", (which, [one[:3] for one in _WEEKDAYS].index(name[:3])))

    def shift(self, count: str | None, unit: str, direction: str | None = None) -> None:
        months, days, seconds = [
            one.get(unit.removesuffix("s"), 0) for one in (_MONTHS_IN, _DAYS_IN, _SECONDS_IN)
        ]
        times = _ORDINALS[count] * _SECOND if count in _ORDINALS else _nanoseconds(count or "1")
        if seconds != 1 and re.search("[.,]", count or ""):
            raise ValueError(count)
        times *= -1 if direction == "ago" else 1
        self.is_shifted = True
        self.months += months * times // _SECOND
        self.days += days * times // _SECOND
        self.nanoseconds += seconds * times

    def take_number(self, digits: str) -> None:
        """A number alone is a year, a whole day or a time, by its length and by what came before."""
        if self.day and not self.year and not self.is_shifted and (self.clock or len(digits) > 2):
            self.year = digits
        elif len(digits) > 4:
            self.set_day(digits[:-4], digits[-4:-2], digits[-2:])
        elif len(digits) > 2:
            self.set_clock(digits[:-2], digits[-2:], None, None)
        else:
            self.set_clock(digits, None, None, None)

    def read(self, text: str) -> None:
        """Read all the items of a text in lower case."""
        items: dict[str, Callable[..., None]] = {
            r"(\d+) - (\d+) - (\d+)(?: t(?= \d))?": self.set_day,
            r"(\d+) / (\d+)(?: / (\d+))?": self.set_slashed_day,
            r"(\d+) : (\d+)(?: : (\d+(?:[.,]\d+)?))?(?: (MERIDIAN|OFFSET))?": self.set_clock,
            r"(\d+)()() (MERIDIAN|OFFSET(?!\d| UNIT))": self.set_clock,
            r"(\d+) -? (MONTH)(?: -? (\d+))?": lambda day, month, year: self.set_day(year, month, day),
            r"(MONTH) -? (\d+)(?: [,-] (\d+))?": lambda month, day, year: self.set_day(year, month, day),
            r"(ORDINAL|\d+)? (WEEKDAY) ,?": self.set_weekday,
            r"(ORDINAL|[-+]? \d+(?:[.,]\d+)?)? (UNIT)(?: (ago|hence)\b)?": self.shift,
            f"({_word(*_DAYS_AWAY)})": lambda word: self.shift(str(_DAYS_AWAY[word]), "day"),
            r"(\d+)(?:t(?=\d))?": self.take_number,
            r"([a-z][a-z.]*)(?: (dst\b|OFFSET(?!\d| UNIT)))?": self.set_zone,
        }
        readers = [(re.compile(_pattern(f"(?a:{item}) ")), reader) for item, reader in items.items()]
        at = 0
        while at < len(text):
            for pattern, reader in readers:
                if found := pattern.match(text, at):
                    reader(*found.groups())
                    at = found.end()
                    break
            else:
                raise ValueError(text)

    def moment(self, now: int) -> int:
        """What the items mean, in nanoseconds since 1970. Raises ValueError or OverflowError."""
        present = time.localtime(now // _SECOND)
        year = int(self.year or present.tm_year)
        if len(self.year) == 2:
            year += 2000 if year < 69 else 1900
        keeps_clock = self.is_shifted and not (self.clock or self.day or self.weekday)
        clock = present.tm_hour, present.tm_min, present.tm_sec * _SECOND + now % _SECOND
        hour, minute, rest = clock if keeps_clock else self.clock or (0, 0, 0)
        summer = self.is_summer if self.is_summer is not None else present.tm_isdst if keeps_clock else -1
        fields = [year, *(self.day or present[1:3]), hour, minute, rest // _SECOND]

        def seconds() -> int:
            if self.east is None:
                return int(time.mktime((*fields, 0, 0, summer)))  # type: ignore[arg-type]
            years, month = divmod(fields[1] - 1, 12)
            return calendar.timegm((fields[0] + years, month + 1, *fields[2:])) - self.east

        shown = time.localtime(seconds()) if self.east is None else time.gmtime(seconds() + self.east)
        if list(shown[:6]) != fields:  # such as 30 February, or an hour that summer time skips
            raise ValueError(fields)
        if self.weekday and not self.day:
            which, wanted = self.weekday
            ahead = (wanted - shown.tm_wday) % 7
            fields[2] += ahead + 7 * (which - (which > 0 and ahead > 0))
        fields[1] += self.months
        fields[2] += self.days
        return seconds() * _SECOND + rest % _SECOND + self.nanoseconds


def _nanoseconds(text: str) -> int:
    whole, _, fraction = "".join(text.split()).replace(",", ".").partition(".")
    return int(whole + fraction[:9].ljust(9, "0"))


def _offset(text: str) -> int:
    """The seconds of +HH, +HHMM or +HH:MM."""
    hours, colon, minutes = text[1:].strip().partition(":")
    if not colon and len(hours) > 2:
        hours, minutes = hours[:-2], hours[-2:]
    if (total := int(hours) * 60 + int(minutes or 0)) > 24 * 60:
        raise ValueError(text)
    return total * (-60 if text[0] == "-" else 60)


def moment_of(text: str, now: int, env: Mapping[bytes, bytes]) -> int | None:
    """The time that a text names, in nanoseconds since 1970. None if it names none."""
    if zone := re.match(r'\s*TZ="([^"]*)"', text):
        text, env = text[zone.end() :], {**env, b"TZ": os.fsencode(zone[1])}
    depth, kept = 0, []
    for letter in text.lower():  # parentheses hold comments, and may nest
        depth += letter == "("
        kept.append(" " if depth else letter)
        depth -= letter == ")" and depth > 0
    text = " ".join("".join(kept).split())

    def interpret() -> int:
        date = _Date()
        date.read(text)
        return date.moment(now)

    try:
        if stamp := re.fullmatch(_pattern(r"@ ([-+]? \d+(?:[.,]\d+)?)"), text, re.ASCII):
            return moment if abs(moment := _nanoseconds(stamp[1])) < _SECOND << 63 else None
        return in_time_zone(env, interpret)
    except (ValueError, KeyError, OverflowError, OSError):
        return None

"""-newermt reads a date as GNU find does."""

import os
import time

import pytest
from gnu_find_cases import assert_like_gnu, by_gnu

from dejafind.dialects.gnu_find.dates import moment_of

ABSOLUTE = """
    2024-02-29 | 24-2-9 | 69-01-01 | 2024-03-10 12:30 | 2024-03-10T12:30:45 | 2024-03-10t12:30:45.25Z
    20240310
    2024-07-01 12:00:00,5 +0530 | 2024-07-01T12:00-07:00 | 2024-07-01 12:00 +2 | 2024-07-01T12+01
    20240310 1230
    2024-07-01 UTC | 2024-07-01 5pm PDT | 2024-07-01 12 a.m. | 2024-07-01 12:01pm utc+3
    2024-01-01 10:00 CET DST
    2024-01-15 10:00 EST | 2024-07-15 10:00 EDT | 2024-07-01 7 | 3/4/2024 | 2024/3/4 | 3/4/24 | 3/4
    4 March 2024
    4mar24 | 4-Mar-2024 | Mar 4, 2024 | mar-4-2024 | Sept 4 2024 | Mar. 4 | 4 mar 10:00
    Mon Mar  4 10:00:00 UTC 2024
    Mon, 04 Mar 2024 10:00:00 -0800 | 2024-01-31 1 month | 2024-03-09 12:00 1 day
    2024-03-09 12:00 UTC +1 day
    2024-03-09 12:00 +1 day | 2024-03-04 -2 weeks | 2024-03-04 3 years ago 2 hours | 2024-03-04 last fortnight
    2024-03-04 1.5 seconds ago | 2024-03-04 (a (nested) comment) yesterday | TZ="JST-9" 2024-03-04 10:00 | @0
    @1700000000.123456789 | @-1.5 | 2024-03-04 third min hence | 2024-03-04T10:00 A
    | monday | next fri | last Sunday | this wed | 2 tues | 10:00 | noon | 12:00 today | yesterday 0:00
    7am tomorrow
    2023-02-29 | 2024-13-01 | 24:00 | 10:60 | 13pm | 2024-03-10 02:30 | 1:00 2:00 | 3/4 3/5 | @ | @1 day
    1.5 days
    utc utc | mon tue | 10:00 +25 | ago | 99999999999999999999 | 2024-03-04 10:00:60 | 2024-03 | é | 1 2 3
    march
"""
RELATIVE = (
    "now | today | yesterday | 1 hour ago | -90 minutes | +2 days | last week | 1 month ago | 6 months | year"
)


def texts(cases):
    return [text.strip() for text in cases.strip().replace("\n", "|").split("|")]


@pytest.mark.parametrize("zone", ["UTC0", "EST5EDT,M3.2.0,M11.1.0"])
@pytest.mark.parametrize(
    ("cases", "margin"), [(ABSOLUTE, 0), (RELATIVE, 30 * 10**9)], ids=["fixed", "from now"]
)
def test_dates(cases, margin, zone, tmp_path):
    """Of two files, one at our moment and one just after it, GNU find must give the second alone."""
    for text in texts(cases):
        command, env = ["at", "after", "-newermt", text], {"TZ": zone}
        moment = moment_of(text, time.time_ns(), {b"TZ": zone.encode()})
        if moment is None:
            assert assert_like_gnu(command, tmp_path, env=env)[0] == 1
            continue
        for name, when in (("at", moment - margin), ("after", moment + margin + 1)):
            (tmp_path / name).touch()
            os.utime(tmp_path / name, ns=(when, when))
        assert by_gnu(command, tmp_path, env=env) == (0, b"after\n", b""), text

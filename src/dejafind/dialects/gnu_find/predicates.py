"""Reads the argument of each of find's tests, and gives the steps that make the test."""

import os

from dejafind import _native
from dejafind._native import FIELD_ATIME, FIELD_CTIME, FIELD_MTIME
from dejafind.dialects.gnu_find.expression import all_of, any_of, call, constant, test
from dejafind.dialects.gnu_find.options import DAY, SECOND
from dejafind.errors import PatternError, UsageError
from dejafind.query.inputs import KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from dejafind.dialects.gnu_find.command_line import CommandLine
    from dejafind.dialects.gnu_find.expression import Expression
    from dejafind.dialects.gnu_find.running import Run

_FAR = 1 << 120  # beyond any field
_TIMES = {"a": FIELD_ATIME, "c": FIELD_CTIME, "m": FIELD_MTIME}
_SIZE_UNITS = {"b": 512, "c": 1, "w": 2, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_RIGHTS = {"-readable": os.R_OK, "-writable": os.W_OK, "-executable": os.X_OK}
_SPACES = " \t\n\v\f\r"
_SELINUX = "/sys/fs/selinux/enforce"


def _between(line: "CommandLine", field: int, low: int, high: int) -> "Expression":
    line.tests_stamps |= field in (_native.FIELD_SIZE, FIELD_MTIME, FIELD_CTIME)
    return test(_native.OP_RANGE, field, max(-_FAR, min(low, _FAR)), max(-_FAR, min(high, _FAR)))


def _sign_and_rest(text: str) -> tuple[str, str]:
    return (text[0], text[1:]) if text.startswith(("+", "-")) else ("", text)


def _unsigned(text: str, bits: int = 64) -> int | None:
    """As strtoumax reads it."""
    digits = text.lstrip(_SPACES).removeprefix("+")
    if not (digits.isascii() and digits.isdigit()) or len(digits := digits.lstrip("0")) > 20:
        return None
    number = int(digits or "0")
    return None if number >> bits else number


def _bounds(text: str) -> tuple[int, int] | None:
    """The least and the greatest number that N, +N or -N stands for."""
    sign, rest = _sign_and_rest(text)
    if (number := _unsigned(rest)) is None:
        return None
    return (number + 1, _FAR) if sign == "+" else (0, number - 1) if sign else (number, number)


# Names.


def name(line: "CommandLine", pattern: str) -> "Expression":
    """-name and -iname."""
    caseless = line.flag == "-iname"
    if "/" in pattern and pattern != "/":
        line.advise(
            f"{line.quote(line.flag)} matches against basenames only, but the given pattern contains a "
            f"directory separator ({line.quote('/')}), thus the expression will evaluate to false all the "
            f"time.  Did you mean {line.quote('-iwholename' if caseless else '-wholename')}?"
        )
    return test(_native.OP_NAME, caseless, pattern=os.fsencode(pattern))


def path(line: "CommandLine", text: str) -> "Expression":
    """-path and its other spellings."""
    caseless, pattern = line.flag.startswith("-i"), os.fsencode(text)
    may_match = not text.endswith("/") or any(
        line.locale.matches(pattern, start, caseless) for start in line.starts or [b"."]
    )
    if not (may_match or line.is_posix):
        line.warn(f"{line.flag} {text} will not match anything because it ends with /.")
    return test(_native.OP_PATH, caseless, pattern=pattern)


def target(line: "CommandLine", pattern: str) -> "Expression":
    """-lname and -ilname."""
    return test(_native.OP_TARGET, line.flag == "-ilname", pattern=os.fsencode(pattern))


def regex(line: "CommandLine", pattern: str) -> "Expression":
    """-regex and -iregex."""
    from dejafind.match.posix.locales import locale_of
    from dejafind.match.posix.patterns import compile_path_regex
    from dejafind.match.posix.syntaxes import SYNTAXES

    syntax, locale = SYNTAXES[line.regex_type], locale_of(line.ctx.env)
    try:
        compiled = compile_path_regex(os.fsencode(pattern), syntax, locale, caseless=line.flag == "-iregex")
    except PatternError as error:
        raise UsageError(f"failed to compile regular expression '{pattern}': {error}") from None
    line.matchers.append(compiled.matcher)
    return test(_native.OP_REGEX, len(line.matchers) - 1)


# Types, sizes and modes.


def kind(line: "CommandLine", letters: str) -> "Expression":
    """-type and -xtype."""
    flag, kinds = line.flag, 0
    if not letters:
        raise UsageError(f"Arguments to {flag} should contain at least one letter")
    for at in range(0, len(letters), 2):
        letter, after = letters[at], letters[at + 1 : at + 3]
        if letter == "D":
            raise UsageError(
                f"{flag} D is not supported because Solaris doors are not supported on the platform find "
                "was compiled on."
            )
        if letter not in KINDS:
            raise UsageError(f"Unknown argument to {flag}: {letter}")
        if kinds >> KINDS[letter] & 1:
            raise UsageError(f"Duplicate file type '{letter}' in the argument list to {flag}.")
        if after[:1] not in ("", ","):
            raise UsageError(f"Must separate multiple arguments to {flag} using: ','")
        if after == ",":
            raise UsageError(
                f"Last file type in list argument to {flag} is missing, i.e., list is ending on: ','"
            )
        kinds |= 1 << KINDS[letter]
    line.is_local |= flag == "-xtype"
    return test(_native.OP_TYPE if flag == "-type" else _native.OP_OTHER_TYPE, kinds)


def access(line: "CommandLine", _: str) -> "Expression":
    """-readable, -writable and -executable."""
    line.is_local = True
    return test(_native.OP_ACCESS, _RIGHTS[line.flag])


def size(line: "CommandLine", text: str) -> "Expression":
    """-size, which rounds a file's size up to whole units."""
    if not text:
        raise UsageError("invalid null argument to -size")
    if text[-1] not in _SIZE_UNITS and text[-1] not in "0123456789":
        raise UsageError(f"invalid -size type `{text[-1]}'")
    unit = _SIZE_UNITS.get(text[-1], 512)
    if not (bounds := _bounds(text[:-1] if text[-1] in _SIZE_UNITS else text)):
        raise UsageError(f"Invalid argument `{text}' to -size")
    return _between(line, _native.FIELD_SIZE, (bounds[0] - 1) * unit + 1, bounds[1] * unit)


def empty(line: "CommandLine", _: str) -> "Expression":
    """-empty."""
    line.tests_stamps = True
    return test(_native.OP_EMPTY)


def permissions(line: "CommandLine", text: str) -> "Expression":
    """-perm."""
    from dejafind.dialects.gnu_find.modes import ALL_BITS, mode_of

    how = text[0] if text.startswith(("-", "/")) else ""
    try:
        if text[:1] == "+" and text[1:2].isdigit():  # it once meant what /MODE does
            raise ValueError(text)
        of_file, of_directory = [mode_of(text[len(how) :], is_directory=one) for one in (False, True)]
    except ValueError:
        raise UsageError(f"invalid mode {line.quote(text)}") from None
    if how == "/" and not (of_file or of_directory):
        line.warn(
            f"you have specified a mode pattern {text} (which is equivalent to /000). The meaning of -perm "
            "/000 has now been changed to be consistent with -perm -000; that is, while it used to match no "
            "files, it now matches all files."
        )

    def has(bits: int) -> "Expression":
        if how == "/" and bits:
            return test(_native.OP_MODE, bits, 0).negated()
        return test(_native.OP_MODE, bits if how else ALL_BITS, bits)

    if of_file == of_directory:
        return has(of_file)
    directory = 1 << KINDS["d"]
    return any_of(
        all_of(test(_native.OP_TYPE, directory), has(of_directory)),
        all_of(test(_native.OP_TYPE, 0xFFFF ^ directory), has(of_file)),
    )


# Numbers and owners.


def number(field: int) -> "Callable[[CommandLine, str], Expression]":
    """A test that compares a field with N, +N or -N."""

    def read(line: "CommandLine", text: str) -> "Expression":
        if not (bounds := _bounds(text)):
            raise UsageError(f"non-numeric argument to {line.flag}: {line.quote(text)}")
        return _between(line, field, *bounds)

    return read


def owner(line: "CommandLine", text: str) -> "Expression":
    """-user and -group."""
    import grp
    import pwd

    is_user = line.flag == "-user"
    try:
        number: int | None = (
            pwd.getpwnam(text).pw_uid if is_user else grp.getgrnam(text).gr_gid
        ) & 0xFFFFFFFF
    except KeyError:
        number = _unsigned(text, 32)
    if number is None:
        what = "user name or UID" if is_user else "group name or GID"
        raise UsageError(f"invalid {what} argument to {line.flag}: {line.quote(text)}")
    return _between(line, _native.FIELD_USER if is_user else _native.FIELD_GROUP, number, number)


def unowned(line: "CommandLine", _: str) -> "Expression":
    """-nouser and -nogroup."""
    from dejafind.dialects.gnu_find.lookups import Names

    is_user = line.flag == "-nouser"
    names = Names(of_users=is_user)

    def lacks_name(entry: _native.Entry) -> bool:
        return not names[entry.status().user if is_user else entry.status().group]

    line.is_live = True  # the engine could not tell what is pruned
    return call(lambda run: lacks_name, needs_status=True)


def same_file(line: "CommandLine", other: str) -> "Expression":
    """-samefile."""
    status = line.status_of(other)
    return all_of(
        _between(line, _native.FIELD_INODE, status.inode, status.inode),
        _between(line, _native.FIELD_DEVICE, status.device, status.device),
    )


def file_system(line: "CommandLine", wanted: str) -> "Expression":
    """-fstype."""
    from dejafind.dialects.gnu_find.lookups import UNKNOWN_TYPE, file_system_types

    types, is_unknown = file_system_types(), os.fsencode(wanted) == UNKNOWN_TYPE
    devices = [device for device, one in types.items() if is_unknown or one == os.fsencode(wanted)]
    on_one = any_of(constant(False), *[_between(line, _native.FIELD_DEVICE, one, one) for one in devices])
    return on_one.negated() if is_unknown else on_one


def context(line: "CommandLine", pattern: str) -> "Expression":
    """-context."""
    from dejafind.dialects.gnu_find.lookups import security_context

    def prepare(run: "Run") -> "Callable[[_native.Entry], bool]":
        def matches(entry: _native.Entry) -> bool:
            found = security_context(entry, run)
            return found is not None and run.locale.matches(os.fsencode(pattern), found, False)

        return matches

    if not os.path.exists(_SELINUX):
        raise UsageError("invalid predicate -context: SELinux is not enabled.")
    line.is_live = True
    return call(prepare)


# Times.


def _duration(line: "CommandLine", text: str, unit: int) -> int:
    """A number of units, as strtod reads it, in nanoseconds. Raises ValueError."""
    digits = text.lstrip(_SPACES).replace(os.fsdecode(line.locale.decimal_point()), ".")
    if not digits.isascii() or "_" in digits or digits != digits.strip():
        raise ValueError(text)
    try:
        amount = float.fromhex(digits) if "x" in digits.lower() else float(digits)
    except OverflowError:
        raise ValueError(text) from None
    if amount != amount:
        raise UsageError(f"invalid not-a-number argument: `{text}'")
    if abs(amount) == float("inf") and "inf" not in digits.lower():
        raise ValueError(text)
    seconds = max(-1e20, min(amount * (unit // SECOND), 1e20))
    return int(seconds) * SECOND + int((seconds - int(seconds)) * SECOND)


def age(line: "CommandLine", text: str) -> "Expression":
    """-mtime, -mmin, and their like for the other two times."""
    field, in_days = _TIMES[line.flag[1]], line.flag.endswith("time")
    unit = DAY if in_days else 60 * SECOND
    sign, rest = _sign_and_rest(text)
    then = (line.began if line.day_end is None else line.day_end) - _duration(line, rest, unit)
    if in_days:  # a fraction of a day is dropped
        then -= SECOND if sign == "-" else DAY
    if sign == "+":
        return _between(line, field, -_FAR, then - 1)
    return _between(line, field, then + 1, _FAR if sign else then + unit)


def used(line: "CommandLine", text: str) -> "Expression":
    """-used."""
    sign, rest = _sign_and_rest(text)
    try:
        span = _duration(line, rest, DAY)
    except ValueError:
        raise UsageError(f"Invalid argument {text} to -used") from None
    low, high = (span + 1, _FAR) if sign == "+" else (0 if sign else span - DAY, span - 1)
    return _between(line, _native.FIELD_USED, max(low, 0), high)


def newer(line: "CommandLine", reference: str) -> "Expression":
    """-newer, -anewer, -cnewer and -newerXY."""
    flag = line.flag
    ours, theirs = (flag[6], flag[7]) if len(flag) == len("-newerXY") else (flag[1:-5] or "m", "m")
    if theirs == "t":
        from dejafind.dialects.gnu_find.dates import moment_of

        if (then := moment_of(reference, line.began, line.ctx.env)) is None:
            raise UsageError(
                f"I cannot figure out how to interpret {line.quote(reference)} as a date or time"
            )
    else:
        seconds, nanoseconds = getattr(line.status_of(reference), theirs + "time")
        then = seconds * SECOND + nanoseconds
    return _between(line, _TIMES[ours], then + 1, _FAR)

"""The query for counts."""

from dejafind.query.reading import ReadSpec
from dejafind.query.specs import REGULAR_FILES, Query, Selection


class WcQuery(Query):
    """The counts of some files, and of the files under some directories."""

    columns: tuple[int, ...]  # those of scan/wc.py that are wanted
    utf8: bool = True  # the rules of a UTF-8 locale, or else those of the C locale
    posix: bool = False  # a no-break space does not end a word
    where: Selection = REGULAR_FILES
    read: ReadSpec = ReadSpec()

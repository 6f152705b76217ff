"""The differences from ripgrep that docs/differences.md lists, as they show in generated cases.

No excuse waives a case. Each takes out only what its difference touches, and the rest must then be equal: it
edits the two outputs, or, where they have too little in common, runs the case again without the cause.
"""

import re

from dejafind import _native

COUNTS = {"-m1", "-m2"}
LIMITS = COUNTS | {"--stop-on-nonmatch"}
AFTER = {"-A1", "-A2", "-C1", "-C2"}
BEFORE = {"-B1", "-B3", "-C1", "-C2", "--passthru"}
PANIC = 101
MARK, ACUTE = "\u0301", "\u00b4"  # equally long in each encoding, and the second is no part of a word


class Case:
    """One search, and the status and output that deja and rg gave for it."""

    def __init__(self, arguments, root, run):
        self._run = run
        self.texts = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
        self.has_nul = any(b"\0" in text for text in self.texts.values())
        self.run(arguments)

    def run(self, arguments):
        self.arguments, self.flags = arguments, set(arguments)
        self.ours, self.theirs = self._run(arguments)

    def has(self, *groups):
        """Whether it has each flag, and one of each set of flags."""
        return all(self.flags & ({group} if isinstance(group, str) else group) for group in groups)

    def erase(self, pattern):
        self.ours, self.theirs = (
            (status, re.sub(pattern, b"", output)) for status, output in (self.ours, self.theirs)
        )

    def run_without(self, flags):
        """Run it again with fewer flags, unless the statuses differ, which nothing here explains."""
        if self.theirs[0] in (self.ours[0], PANIC):
            self.run([word for word in self.arguments if word not in flags])


def pcre2_leaves_marks_out_of_words():
    major, minor = re.match(r"(\d+)\.(\d+)", _native.pcre2_version()[0]).groups()
    return (int(major), int(minor)) < (10, 43)


def panic(case):
    if case.theirs[0] == PANIC and case.has("-U", COUNTS):
        case.run_without(COUNTS)


def marks_in_pcre2(case):
    if (
        case.has("-P")
        and re.search(r"\\[wb]|-w", " ".join(case.arguments))
        and pcre2_leaves_marks_out_of_words()
    ):
        for path, text in case.texts.items():
            codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(text[:2], "utf-8")
            path.write_bytes(text.replace(MARK.encode(codec), ACUTE.encode(codec)))
        case.run(case.arguments)


def links_with_a_path_separator(case):
    if case.has("--path-separator=|", {"--hyperlink-format=vscode", "--hyperlink-format=default"}):
        case.erase(rb"\x1b]8;;[^\x1b]*\x1b\\")


def bytes_searched_up_to_a_limit(case):
    if case.has(COUNTS, AFTER | {"--stop-on-nonmatch", "-v"}):
        case.erase(rb'\d+ bytes searched|"bytes_searched":\d+')


def totals_of_an_inverted_search(case):
    if case.has("-v", "--stats") and case.has_nul:
        case.erase(rb"\d+ (bytes searched|matches|matched lines)\n")


def binary_file_with_context_before(case):
    notice = b"binary file matches"
    if case.has(BEFORE) and case.ours[1].count(notice) > case.theirs[1].count(notice):
        case.run([word for word in case.arguments if word not in BEFORE])


def inverted_search_past_a_limit(case):
    if case.has("-v", "--stop-on-nonmatch") or case.has("-v", COUNTS, AFTER | {"-U", "--passthru"}):
        case.run_without(LIMITS)


def multiline_match_in_the_last_context(case):
    if case.has("-U", COUNTS, AFTER):
        case.run_without(AFTER)


def multiline_replacement_past_a_limit(case):
    if case.has("-U", {"-r", "--replace="}, LIMITS):
        case.run_without(LIMITS)


def long_multiline_match_for_vim(case):
    if case.has("-U", "--vimgrep", {"-M8", "-M12"}):
        case.run_without({"-M8", "-M12"})


def line_start_inside_a_record(case):
    if case.has("--null-data", "--json", "^"):
        case.erase(rb'"submatches":\[.*\]|"(matches|bytes_printed)":\d+')


def bare_line_feed_under_crlf(case):
    slow = {"--passthru", "--stop-on-nonmatch"}
    if (
        case.has("--crlf", "^$", slow)
        or case.has("--crlf", "^$", COUNTS, AFTER)
        or case.has("--crlf", "-P", r"\s+")
    ):
        case.run([word for word in case.arguments if word != "--crlf"])


def pcre2_start_of_an_empty_line(case):
    if case.has("-P", {"^", "^$"}):
        case.run_without({"-P"})


EXCUSES = [
    panic,
    marks_in_pcre2,
    binary_file_with_context_before,
    bare_line_feed_under_crlf,
    pcre2_start_of_an_empty_line,
    links_with_a_path_separator,
    bytes_searched_up_to_a_limit,
    totals_of_an_inverted_search,
    line_start_inside_a_record,
    inverted_search_past_a_limit,
    multiline_match_in_the_last_context,
    multiline_replacement_past_a_limit,
    long_multiline_match_for_vim,
]


def excuses_for(case):
    """The names of the excuses that it took to make the two agree, or None if they still differ."""
    needed = []
    for excuse in EXCUSES:
        if case.ours == case.theirs:
            break
        before = case.ours, case.theirs
        excuse(case)
        if (case.ours, case.theirs) != before:
            needed.append(excuse.__name__)
    return needed if case.ours == case.theirs else None

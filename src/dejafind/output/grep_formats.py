"""The forms of grep's output, as settings for the kernel's writers in native/scan/."""

from dejafind._native import WRITES_COUNTS, WRITES_JSON, WRITES_NOTHING, WRITES_PATHS, WRITES_TEXT
from dejafind.output.grep_spec import GrepOutput
from dejafind.query.grep import MatchSpec
from dejafind.scan.grep_plan import UNLIMITED, Format, Plan

_BLANKS = b"\t\n\v\f\r "


def format_for(spec: GrepOutput, match: MatchSpec) -> Format:
    """The format that a search needs for this output."""
    if spec.quiet or spec.mode not in ("lines", "json"):
        return SummaryFormat(spec)
    return JsonFormat(spec) if spec.mode == "json" else TextFormat(spec, match)


def path_settings(spec: GrepOutput) -> dict[str, int | bytes]:
    """How a path is written."""
    settings: dict[str, int | bytes] = {
        "with_path": spec.with_filename,
        "path_color": spec.colors.path,
        "color_end": spec.colors.end,
        "path_separator": b"" if spec.path_separator == b"/" else spec.path_separator,
        "path_end": b"\0" * spec.null,
    }
    if spec.links:
        settings |= {"link": spec.links.template, "directory": spec.links.directory}
    return settings


def _replacement_settings(spec: GrepOutput, plan: Plan) -> dict[str, int | bytes]:
    if spec.replacement is None:
        return {}
    from dejafind.output.grep_templates import replacement

    return {"replaces": True, "replacement": replacement(spec.replacement, plan.shown)}


class SummaryFormat(Format):
    """The outputs that show no lines: counts, paths, or nothing."""

    def __init__(self, spec: GrepOutput) -> None:
        self._spec = spec
        counts = spec.mode in ("count", "count-matches") and not spec.quiet
        self.writes = WRITES_NOTHING if spec.quiet else WRITES_COUNTS if counts else WRITES_PATHS
        self.only_counts = counts and spec.mode == "count" and not spec.stats
        self.first_hit_is_enough = not (counts or spec.stats)
        self.ends_at_first_result = spec.quiet and not spec.stats
        self.tells_every_file = spec.mode == "files-without-match" or (counts and spec.include_zero)

    def settings_for(self, plan: Plan) -> dict[str, int | bytes]:
        spec = self._spec
        counts_matches = self.writes == WRITES_COUNTS and (plan.multiline or spec.mode != "count")
        return {
            **path_settings(spec),
            "most_spans": UNLIMITED if counts_matches or spec.stats else 0,
            "counts_matches": counts_matches,
            "include_zero": spec.include_zero,
            "wants_no_match": spec.mode == "files-without-match",
        }


class JsonFormat(Format):
    """A begin message, a message for each line, and an end message, for each file that shows a line."""

    writes = WRITES_JSON

    def __init__(self, spec: GrepOutput) -> None:
        self._spec = spec
        self.numbers_lines = spec.line_number

    def settings_for(self, plan: Plan) -> dict[str, int | bytes]:
        return {"most_spans": UNLIMITED, **_replacement_settings(self._spec, plan)}


class TextFormat(Format):
    """Lines with their paths, numbers and context, and a note for a binary file that matches."""

    writes = WRITES_TEXT

    def __init__(self, spec: GrepOutput, match: MatchSpec) -> None:
        self._spec = spec
        self.numbers_lines = spec.line_number
        line_end = b"\r\n" if match.crlf else b"\0" if match.null_data else b"\n"
        self._context_break = b""
        if (match.before or match.after) and not match.passthru and spec.context_separator is not None:
            self._context_break = spec.context_separator + line_end
        self.separator = line_end if spec.heading else self._context_break

    def settings_for(self, plan: Plan) -> dict[str, int | bytes]:
        spec, colors, links = self._spec, self._spec.colors, self._spec.links
        settings: dict[str, int | bytes] = {
            **path_settings(spec),
            **_replacement_settings(spec, plan),
            "most_spans": self._most_spans(plan),
            "heading": spec.heading,
            "column": spec.column,
            "byte_offset": spec.byte_offset,
            "only_matching": spec.only_matching,
            "per_match": spec.vimgrep,
            "blanks": sum([1 << byte for byte in _BLANKS if byte not in plan.line_end]) if spec.trim else 0,
            "max_columns": min(spec.max_columns, UNLIMITED),
            "marks_matches": colors.marks_matches,
            "links_fields": bool(links and spec.with_filename and (links.has_line or not spec.heading)),
            "line_color": colors.line,
            "column_color": colors.column,
            "match_color": colors.match,
            "highlight_color": colors.highlight,
            "match_separator": spec.match_field_separator,
            "context_separator": spec.context_field_separator,
            "context_break": self._context_break,
            "file_separator": self.separator,
        }
        has_fields = spec.line_number or spec.byte_offset or (spec.with_filename and not spec.heading)
        is_changed = spec.trim or spec.max_columns or settings["most_spans"] or settings["links_fields"]
        settings["is_bare"] = not (has_fields or is_changed)
        if spec.max_columns and spec.max_columns_preview:
            from dejafind.output import graphemes

            settings["max_columns_preview"] = True
            settings |= {"grapheme_classes": graphemes.CLASSES, "grapheme_rules": graphemes.RULES}
        return settings

    def _most_spans(self, plan: Plan) -> int:
        spec = self._spec
        shows_each = spec.colors.marks_matches or spec.only_matching or spec.vimgrep
        if shows_each or spec.replacement is not None or spec.stats:
            return UNLIMITED
        if spec.column:  # that is the first match's, but the note on a long line counts them all
            return UNLIMITED if spec.max_columns or plan.multiline else 1
        return 0

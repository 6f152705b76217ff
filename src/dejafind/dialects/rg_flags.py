"""The flags of `deja grep`: all of ripgrep's, and a few more. rg_values.py has what they set."""

import os

from dejafind.dialects import rg_values as values
from dejafind.dialects.read_flags import READ_FLAGS, byte_count
from dejafind.flags.table import CACHE_FLAGS, Command, Flag, appends, stores, whole_number

_SORT_KEYS = ("none", "path", "modified", "accessed", "created")

_PATTERNS = (
    Flag(
        "-e --regexp",
        "Search for PATTERN, which may start with a dash. Repeat it to match any of several.",
        appends("pattern_sources", lambda text: (text, False)),
        "PATTERN",
    ),
    Flag(
        "-f --file",
        "Search for the patterns in FILE, one a line. A FILE of - is standard input.",
        appends("pattern_sources", lambda text: (text, True)),
        "FILE",
    ),
    Flag(
        "--and",
        "Keep only lines that also match PATTERN. It may be repeated.",
        appends("required"),
        "PATTERN",
    ),
    Flag(
        "--not",
        "Keep only lines that do not match PATTERN. It may be repeated.",
        appends("forbidden"),
        "PATTERN",
    ),
    Flag(
        "--per-file",
        "Apply --and and --not to whole files. Of a file that passes, the lines shown are "
        "those that match the pattern or any --and.",
        {"per_file": True},
        undo="--no-per-file",
    ),
    Flag("-F --fixed-strings", "Take patterns as plain text.", {"fixed": True}, undo="--no-fixed-strings"),
    Flag("-i --ignore-case", "Ignore case.", {"case": "insensitive"}),
    Flag("-S --smart-case", "Ignore case unless the pattern has a capital letter.", {"case": "smart"}),
    Flag("-s --case-sensitive", "Respect case, as is the default.", {"case": "sensitive"}),
    Flag("-w --word-regexp", "Match only whole words.", {"boundary": "word"}),
    Flag("-x --line-regexp", "Match only whole lines.", {"boundary": "line"}),
    Flag(
        "-v --invert-match", "Select the lines that do not match.", {"invert": True}, undo="--no-invert-match"
    ),
    Flag(
        "-U --multiline",
        "Let a match span lines. A file is then held in memory whole.",
        {"multiline": True, "stop_on_nonmatch": False},
        undo="--no-multiline",
        undoing={"multiline": False},
    ),
    Flag(
        "--multiline-dotall",
        "With -U, let . match a newline.",
        {"dotall": True},
        undo="--no-multiline-dotall",
    ),
    Flag(
        "-P --pcre2",
        "Read patterns in PCRE2's syntax. Look-around and back-references work without it.",
        {"engine": "pcre2"},
        undo="--no-pcre2",
        undoing={"engine": "default"},
    ),
    Flag(
        "--engine",
        "Choose the syntax of patterns. With auto, PCRE2's is tried if the default refuses one.",
        stores("engine"),
        "ENGINE",
        choices=("default", "pcre2", "auto"),
    ),
    Flag("--auto-hybrid-regex", "", {"engine": "auto"}),
    Flag("--no-auto-hybrid-regex", "", {"engine": "default"}),
    Flag(
        "--no-unicode",
        "Match bytes, and keep classes and case folding to ASCII.",
        {"unicode": False},
        undo="--unicode",
    ),
    Flag("--no-pcre2-unicode", "", {"unicode": False}),
    Flag("--pcre2-unicode", "", {"unicode": True}),
    Flag(
        "-m --max-count",
        "Stop searching a file after NUM matching lines.",
        stores("max_count", whole_number),
        "NUM",
    ),
    Flag(
        "--stop-on-nonmatch",
        "Stop searching a file at the first line that fails after one has matched.",
        {"stop_on_nonmatch": True, "multiline": False},
    ),
)

_FILES = (
    Flag(
        "-g --glob",
        "Search only what matches GLOB, or with a leading ! leave it out. Globs outrank ignore "
        "rules, and the last that matches wins.",
        appends("plain_globs", os.fsencode),
        "GLOB",
    ),
    Flag("--iglob", "As --glob, but ignoring case.", appends("caseless_globs", os.fsencode), "GLOB"),
    Flag(
        "--glob-case-insensitive",
        "Ignore case in every --glob.",
        {"globs_ignore_case": True},
        undo="--no-glob-case-insensitive",
    ),
    Flag(
        "-t --type",
        "Search only files of TYPE. The type all stands for every known one.",
        values.appends_type_change("select"),
        "TYPE",
    ),
    Flag("-T --type-not", "Leave out files of TYPE.", values.appends_type_change("reject"), "TYPE"),
    Flag(
        "--type-add",
        "Extend a type, as NAME:GLOB or NAME:include:TYPE,TYPE.",
        values.appends_type_change("add"),
        "SPEC",
    ),
    Flag("--type-clear", "Forget the globs of TYPE.", values.appends_type_change("clear"), "TYPE"),
    Flag("-. --hidden", "Search names that start with a dot too.", {"hidden": True}, undo="--no-hidden"),
    Flag(
        "-u --unrestricted",
        "Filter less. Once is --no-ignore, twice adds --hidden, and three times adds --binary.",
        values.unrestrict,
    ),
    Flag("-L --follow", "Follow symbolic links.", {"follow": True}, undo="--no-follow"),
    Flag(
        "-d --max-depth --maxdepth",
        "Go at most NUM levels below each path.",
        stores("max_depth", whole_number),
        "NUM",
    ),
    Flag(
        "--max-filesize",
        "Leave out files larger than SIZE, which may end in K, M or G.",
        stores("max_filesize", byte_count),
        "SIZE",
    ),
    Flag(
        "--one-file-system",
        "Stay on the file system of each path.",
        {"one_file_system": True},
        undo="--no-one-file-system",
    ),
    Flag(
        "--no-ignore", "Obey no ignore files but those of --ignore-file.", values.NO_IGNORE, undo="--ignore"
    ),
    Flag("--no-ignore-dot", "Disregard .ignore and .rgignore.", {"ignore_dot": False}, undo="--ignore-dot"),
    Flag(
        "--no-ignore-vcs", "Disregard all of git's ignore files.", {"git_ignore": False}, undo="--ignore-vcs"
    ),
    Flag(
        "--no-ignore-exclude", "Disregard .git/info/exclude.", {"git_exclude": False}, undo="--ignore-exclude"
    ),
    Flag(
        "--no-ignore-global",
        "Disregard git's core.excludesFile.",
        {"git_global": False},
        undo="--ignore-global",
    ),
    Flag(
        "--no-ignore-parent",
        "Disregard ignore files above the paths.",
        {"ignore_parent": False},
        undo="--ignore-parent",
    ),
    Flag(
        "--no-require-git",
        "Obey .gitignore outside a repository too.",
        {"require_git": False},
        undo="--require-git",
    ),
    Flag(
        "--ignore-file",
        "Also obey the rules in FILE. They rank below all others.",
        appends("ignore_files", os.fsencode),
        "FILE",
    ),
    Flag(
        "--no-ignore-files",
        "Disregard every --ignore-file.",
        {"uses_ignore_files": False},
        undo="--ignore-files",
    ),
    Flag(
        "--ignore-file-case-insensitive",
        "Ignore case in ignore files.",
        {"ignore_caseless": True},
        undo="--no-ignore-file-case-insensitive",
    ),
)

_TEXT = (
    Flag(
        "-a --text",
        "Treat binary files as text, and print their lines.",
        {"binary": "text"},
        undo="--no-text",
        undoing={"binary": "skip"},
    ),
    Flag(
        "--binary",
        "Tell whether binary files match, where a walk would skip them.",
        {"binary": "report"},
        undo="--no-binary",
        undoing={"binary": "skip"},
    ),
    Flag(
        "-E --encoding",
        "Decode files from ENCODING. The default, auto, goes by a byte-order mark; none "
        "searches the raw bytes.",
        stores("encoding", values.codec_name),
        "ENCODING",
        undo="--no-encoding",
        undoing={"encoding": "auto"},
    ),
    Flag(
        "--crlf",
        "Let $ and -x match before CR LF.",
        {"crlf": True, "null_data": False},
        undo="--no-crlf",
        undoing={"crlf": False},
    ),
    Flag("--null-data", "End lines at NUL, not at newline.", {"null_data": True, "crlf": False}),
    Flag(
        "-z --search-zip",
        "Search inside gzip, bzip2, xz and lzma files. Zstandard, LZ4 and Brotli need "
        "their programs on PATH.",
        {"decompress": True, "preprocessor": ""},
        undo="--no-search-zip",
        undoing={"decompress": False},
    ),
    Flag(
        "--pre",
        "Search what `COMMAND PATH` prints, in place of each file.",
        values.set_preprocessor,
        "COMMAND",
        undo="--no-pre",
        undoing={"preprocessor": ""},
    ),
    Flag(
        "--pre-glob",
        "Run --pre only on files that match GLOB.",
        appends("preprocessor_globs", os.fsencode),
        "GLOB",
    ),
)

_MODES = (
    Flag(
        "-l --files-with-matches",
        "Print only the paths of files that match.",
        {"mode": "files-with-matches"},
    ),
    Flag(
        "--files-without-match",
        "Print only the paths of files that do not match.",
        {"mode": "files-without-match"},
    ),
    Flag("-c --count", "Print how many lines match in each file.", {"mode": "count"}),
    Flag("--count-matches", "Print how many matches each file has.", {"mode": "count-matches"}),
    Flag("--include-zero", "Print counts of 0 too.", {"include_zero": True}, undo="--no-include-zero"),
    Flag("-q --quiet", "Print nothing, and stop at the first match.", {"quiet": True}),
    Flag(
        "--json",
        "Print ripgrep's JSON messages, one a line.",
        {"mode": "json"},
        undo="--no-json",
        undoing=values.leave_json,
    ),
    Flag("--vimgrep", "Print a line for each match, with its path, line and column.", {"vimgrep": True}),
    Flag("-o --only-matching", "Print only the matches, one a line.", {"only_matching": True}),
    Flag(
        "-r --replace",
        "Print TEXT in place of each match; no file is changed. $1, $name and ${name} stand "
        "for groups, and $$ for a dollar.",
        stores("replacement", os.fsencode),
        "TEXT",
    ),
    Flag("--files", "List the files that would be searched. It takes no pattern.", {"mode": "files"}),
    Flag("--type-list", "List the file types and their globs.", {"mode": "type-list"}),
    Flag("--stats", "End with totals of matches, files and bytes.", {"stats": True}, undo="--no-stats"),
)

_LAYOUT = (
    Flag("-n --line-number", "Show line numbers, as is the default on a terminal.", {"line_number": True}),
    Flag("-N --no-line-number", "Show no line numbers.", {"line_number": False}),
    Flag("-H --with-filename", "Show paths, even for one file.", {"with_filename": True}),
    Flag("-I --no-filename", "Show no paths.", {"with_filename": False}),
    Flag(
        "--heading",
        "Put each path above its lines, as is the default on a terminal.",
        {"heading": True},
        undo="--no-heading",
    ),
    Flag(
        "--column",
        "Show the line and the column, in bytes, of the first match.",
        {"column": True},
        undo="--no-column",
    ),
    Flag(
        "-b --byte-offset",
        "Show where each line starts in its file.",
        {"byte_offset": True},
        undo="--no-byte-offset",
    ),
    Flag(
        "-A --after-context", "Show NUM lines after each match.", values.stores_context("lines_after"), "NUM"
    ),
    Flag(
        "-B --before-context",
        "Show NUM lines before each match.",
        values.stores_context("lines_before"),
        "NUM",
    ),
    Flag(
        "-C --context",
        "Show NUM lines on both sides, unless -A or -B says otherwise.",
        values.stores_context("around"),
        "NUM",
    ),
    Flag(
        "--passthru --passthrough",
        "Show every line, matching or not.",
        {"passthru": True, "around": None, "lines_before": None, "lines_after": None},
    ),
    Flag(
        "--sort",
        "Order files by KEY. The default is path, and every order is searched in parallel.",
        values.stores_order(False),
        "KEY",
        choices=_SORT_KEYS,
    ),
    Flag("--sortr", "As --sort, in reverse.", values.stores_order(True), "KEY", choices=_SORT_KEYS),
    Flag("--sort-files --no-sort-files", "", {"sort": "path", "reverse": False}),
    Flag(
        "-M --max-columns",
        "Print a note in place of a line of more than NUM bytes.",
        stores("max_columns", whole_number),
        "NUM",
    ),
    Flag(
        "--max-columns-preview",
        "With -M, show the start of a long line.",
        {"max_columns_preview": True},
        undo="--no-max-columns-preview",
    ),
    Flag("--trim", "Drop the white space that starts a line.", {"trim": True}, undo="--no-trim"),
    Flag("-0 --null", "Follow each path with NUL.", {"null": True}),
    Flag(
        "--path-separator",
        "Print BYTE in place of / in paths.",
        stores("path_separator", values.one_byte),
        "BYTE",
    ),
    Flag(
        "--context-separator",
        "Print TEXT, not --, between runs of context. It may hold escapes such as \\t.",
        stores("context_separator", values.unescaped),
        "TEXT",
        undo="--no-context-separator",
        undoing={"context_separator": None},
    ),
    Flag(
        "--field-match-separator",
        "Print TEXT, not :, after the fields of a matching line.",
        stores("match_field_separator", values.unescaped),
        "TEXT",
    ),
    Flag(
        "--field-context-separator",
        "Print TEXT, not -, after the fields of a line of context.",
        stores("context_field_separator", values.unescaped),
        "TEXT",
    ),
    Flag(
        "--color",
        "Choose when to use colour. The default, auto, means on a terminal unless NO_COLOR is set.",
        stores("color"),
        "WHEN",
        choices=("never", "auto", "always", "ansi"),
    ),
    Flag(
        "--colors",
        "Style a part of the output, as in match:fg:blue, path:style:bold or line:none. The parts "
        "are path, line, column, match and highlight.",
        appends("color_settings", values.color_setting),
        "SPEC",
    ),
    Flag(
        "-p --pretty",
        "Look as on a terminal: colour, headings and line numbers.",
        {"color": "always", "heading": True, "line_number": True},
    ),
    Flag(
        "--hyperlink-format",
        "Make coloured paths into links. FORMAT is a name such as default, kitty or "
        "vscode, or a URL with {path}, {line}, {column} and {host}.",
        stores("link_format", values.link_format),
        "FORMAT",
    ),
    Flag(
        "--hostname-bin", "Run COMMAND to learn the {host} of links.", stores("hostname_program"), "COMMAND"
    ),
)

_OTHER = (
    Flag(
        "--no-messages", "Say nothing of files that cannot be read.", {"messages": False}, undo="--messages"
    ),
    Flag(
        "--no-ignore-messages",
        "Say nothing of bad lines in ignore files.",
        {"ignore_messages": False},
        undo="--ignore-messages",
    ),
    Flag(
        "--no-config", "Disregard the file of flags that RIPGREP_CONFIG_PATH names.", {"reads_config": False}
    ),
    Flag("--debug --trace", "The same as --explain.", {"explain": True}),
    Flag(
        "--generate",
        "Print a man page or a shell's completions.",
        values.set_page,
        "KIND",
        choices=("man", "complete-bash", "complete-zsh", "complete-fish", "complete-powershell"),
    ),
    Flag("--pcre2-version", "Print the version of PCRE2 in use.", {"mode": "pcre2-version"}),
    Flag(
        "--no-mmap",
        "Tell binary files as ripgrep does without memory maps. To map files, see --io.",
        {"may_map": False},
        undo="--mmap",
    ),
    Flag(
        "--line-buffered --block-buffered --no-line-buffered --no-block-buffered",
        "Accepted, with no effect: results are always written as they are found.",
        {},
    ),
    Flag("--dfa-size-limit --regex-size-limit", "Accepted, with no effect.", values.check_size, "SIZE"),
)

COMMAND = Command(
    "grep",
    "Search the contents of files, as ripgrep does.",
    ["[FLAG...] PATTERN [PATH...]", "[FLAG...] -e PATTERN... [PATH...]", "[FLAG...] --files [PATH...]"],
    {
        "Patterns": _PATTERNS,
        "Which files": _FILES,
        "What text": _TEXT,
        "What to print": _MODES,
        "Layout": _LAYOUT,
        "Memory": CACHE_FLAGS,
        "Reading": READ_FLAGS,
        "Other": _OTHER,
    },
    description="Searches each PATH, or else piped input, or else the current directory. In a directory it "
    "skips hidden, ignored and binary files. The status is 0 if something matched, 1 if nothing did, and 2 "
    "after an error.",
    examples=[
        ("-n TODO src", "Find TODO under src, with line numbers."),
        ("-tpy -w -C2 connect", "Find a word in Python files, with two lines around it."),
        ("-l malloc --not free --per-file", "List the files that have malloc but no free."),
        ("-o -r '$1' 'id=(\\d+)' app.log", "Print one group of each match."),
    ],
)

"""Writes each shell's completions.

A writer takes a program's name, that program's own table, and the tables of the commands that its first
argument can name.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from shlex import quote

from dejafind.flags.outline import all_flags, first_sentence
from dejafind.flags.table import Command, Flag
from dejafind.match.file_types import FileTypes


def _choices(flag: Flag) -> list[str]:
    if flag.value == "TYPE" and not flag.choices:
        return sorted(FileTypes().globs)
    return [choice for choice in flag.choices if choice]


def _value_kind(flag: Flag) -> str:
    """What completes the flag's value: "choice", "file", "directory", "command" or, for nothing, "text"."""
    kinds = {"FILE": "file", "PATH": "file", "DIR": "directory", "COMMAND": "command"}
    return "choice" if _choices(flag) else kinds.get(flag.value, "text")


def _label(text: str) -> str:
    return first_sentence(text).removesuffix(".")


_BASH = """\
_{program}() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD - 1]}}
    local command={command} flags= commands= first=1 sort= choices=
    # bash cuts --flag=value into three words.
    if [[ $word == = ]]; then
        word= flag+==
    elif [[ $flag == = ]]; then
        flag=${{COMP_WORDS[COMP_CWORD - 2]}}=
    fi
    ((COMP_CWORD > 1)) || command=
    case $command in
{cases}
    esac
    if [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *" -- "* ]]; then
        sort=file
    elif [[ ! $sort && $word == -* ]]; then
        sort=choice choices=$flags
    elif [[ ! $sort && $commands ]] && ((COMP_CWORD == first)); then
        sort=choice choices=$commands
    fi
    COMPREPLY=()
    case ${{sort:-file}} in
        choice) mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word") ;;
        command) mapfile -t COMPREPLY < <(compgen -c -- "$word") ;;
        directory) compopt -o dirnames ;;
        file) compopt -o bashdefault -o default ;;
    esac
}}
complete -F _{program} {program}
"""


def _bash(program: str, top: Command, commands: Sequence[Command]) -> str:
    cases = [line for command in commands for line in _bash_case(command.name, command, 2)]
    cases += _bash_case("''", top, 1)
    return _BASH.format(
        program=program,
        command="${COMP_WORDS[1]}" if commands else "",
        cases="\n".join(f"        {line}" for line in cases),
    )


def _bash_case(pattern: str, command: Command, first: int) -> Iterator[str]:
    flags = all_flags(command)
    yield f"{pattern})"
    yield f"    flags={quote(' '.join(name for flag in flags for name in flag.names))}"
    yield f"    commands={quote(' '.join(dict(command.subcommands)))} first={first}"
    yield "    case $flag in"
    for flag in flags:
        if flag.value:
            joined = [f"{name}=" for name in flag.names if name.startswith("--")]
            names = "|".join(joined + flag.names if flag.implied is None else joined)
            yield f"        {names}) sort={_value_kind(flag)} choices={quote(' '.join(_choices(flag)))} ;;"
    yield "    esac ;;"


_ZSH = """\
#compdef {program}

_{program}() {{
    local command={command}
    if [[ -n $command ]] && ((CURRENT > 2)); then
        shift words
        ((CURRENT--))
    else
        command=
    fi
    case $command in
{cases}
    esac
}}

# The file works both on $fpath and sourced.
if [[ $funcstack[1] == _{program} ]]; then
    _{program} "$@"
else
    compdef _{program} {program}
fi
"""


def _zsh(program: str, top: Command, commands: Sequence[Command]) -> str:
    cases = []
    for pattern, command in [*((command.name, command) for command in commands), ("''", top)]:
        specs = "".join(f" \\\n            {quote(spec)}" for spec in _zsh_specs(command))
        cases.append(f"        {pattern}) _arguments -s -S :{specs} ;;")
    return _ZSH.format(program=program, command="$words[2]" if commands else "", cases="\n".join(cases))


def _zsh_specs(command: Command) -> Iterator[str]:
    for flag in all_flags(command):
        label = re.sub(r"[][\\:]", r"\\\g<0>", _label(flag.help))
        value = flag.value.replace(":", r"\:")
        action = {
            "choice": f"({' '.join(_choices(flag))})",
            "file": "_files",
            "directory": "_files -/",
            "command": "_command_names -e",
            "text": " ",
        }[_value_kind(flag)]
        for name in flag.names:
            if not flag.value:
                yield f"*{name}[{label}]"
            elif flag.implied is not None:
                yield f"*{name}=-[{label}]::{value}:{action}"
            else:
                rest = r":*\;::argument:_files" if flag.rest else ""
                joint = "=" if name.startswith("--") else "+" * (len(name) == 2)
                yield f"*{name}{joint}[{label}]:{value}:{action}{rest}"
    if command.subcommands:
        entries = (rf"{name}\:{quote(_label(summary))}" for name, summary in command.subcommands)
        yield f"1:command:(({' '.join(entries)}))"
    yield "*:path:_files"


def _fish(program: str, top: Command, commands: Sequence[Command]) -> str:
    lines = [
        f"function __{program}_typed --description 'Whether the words so far match a regex'",
        "    string match --quiet --regex -- $argv[1] (commandline -opc | string join ' ')",
        "end",
    ]
    for command in (top, *commands):
        start = r"^\S+" if command is top else rf"^\S+ {command.name}"
        first, anywhere = (
            f"complete -c {program} -n {_fish_quote(f'__{program}_typed {_fish_quote(start + end)}')}"
            for end in ("$", "$" if commands and command is top else "( |$)")
        )
        lines += [
            f"{first} -f -a {name} -d {_fish_quote(_label(text))}" for name, text in command.subcommands
        ]
        lines += [f"{anywhere} {_fish_flag(flag)}" for flag in all_flags(command)]
    return "\n".join(lines) + "\n"


def _fish_flag(flag: Flag) -> str:
    words = [
        f"-l {name[2:]}" if name.startswith("--") else f"{'-s' if len(name) == 2 else '-o'} {name[1:]}"
        for name in flag.names
    ]
    if flag.value:
        kind = _value_kind(flag)
        offers = {"directory": "(__fish_complete_directories)", "command": "(__fish_complete_command)"}
        words += ["-r"] * (flag.implied is None) + ["-F" if kind == "file" else "-f"]
        words += ["-a", _fish_quote(offers.get(kind, " ".join(_choices(flag))))]
    return " ".join([*words, "-d", _fish_quote(_label(flag.help))])


def _fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


_POWERSHELL = """\
Register-ArgumentCompleter -Native -CommandName {program} -ScriptBlock {{
    param($word, $line, $cursor)
    $before = $line.CommandElements | Where-Object {{ $_.Extent.EndOffset -lt $cursor }}
    $typed = @($before | ForEach-Object {{ "$_" }})
    $command = {command}
    $flags = $commands = $choices = @()
    switch -CaseSensitive ("$command") {{
{cases}
    }}
    $first = if ($command) {{ 2 }} else {{ 1 }}
    $offers = if ($choices) {{ $choices }}
        elseif ($word.StartsWith('-')) {{ $flags }}
        elseif ($typed.Count -eq $first) {{ $commands }}
    $offers | Where-Object {{ $_ -and $_.StartsWith($word) }}
}}
"""


def _powershell(program: str, top: Command, commands: Sequence[Command]) -> str:
    def array(words: Sequence[str]) -> str:
        return f"-split '{' '.join(words)}'"

    cases = []
    for name, command in [("", top), *((command.name, command) for command in commands)]:
        flags = all_flags(command)
        cases += [
            f"'{name}' {{",
            f"    $flags = {array([name for flag in flags for name in flag.names])}",
            f"    $commands = {array([*dict(command.subcommands)])}",
            *(
                f"    if ($typed[-1] -cin ({array(flag.names)})) {{ $choices = {array(_choices(flag))} }}"
                for flag in flags
                if _choices(flag) and flag.implied is None
            ),
            "}",
        ]
    return _POWERSHELL.format(
        program=program,
        command="$typed[1]" if commands else "''",
        cases="\n".join(f"        {line}" for line in cases),
    )


WRITERS: dict[str, Callable[[str, Command, Sequence[Command]], str]] = {
    "bash": _bash,
    "zsh": _zsh,
    "fish": _fish,
    "powershell": _powershell,
}

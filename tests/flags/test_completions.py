"""Each shell, given our completions, finishes a line as a user would want."""

import os
import re
import subprocess

import pytest
from installed import program
from programs import deja, run

from dejafind.cli.commands import DEJA, every_command
from dejafind.errors import UsageError
from dejafind.flags.generate import render

# What is typed before Tab, and the last word after it.
LINES = {
    "deja gr": "grep",
    "deja --vers": "--version",
    "deja help wc --he": "--help",
    "deja help sh": "shims",
    "deja bench tr": "tree",
    "deja grep --vimg": "--vimgrep",
    "deja grep -n x --no-require": "--no-require-git",
    "deja grep --sort mod": "modified",
    "deja grep -t hask": "haskell",
    "deja grep x a_f": "a_file",
    "deja grep --sort path x a_f": "a_file",
    "deja find --type sym": "symlink",
    "deja find --ignore-file a_f": "a_file",
    "deja wc --max-l": "--max-line-length",
    "rg --vimg": "--vimgrep",
    "rg x --color al": "always",
    "rg x a_f": "a_file",
}
UNIX_LINES = LINES | {
    "deja grep --color=al": "--color=always",
    "deja find --hyperlink=ne": "--hyperlink=never",
    "deja find --hyperlink a_f": "a_file",  # its value must be joined to it
    "deja find --base-directory a_": "a_directory",
    "deja grep -m a_f": "a_f",
    "deja wc --vimg": "--vimg",
    "fd --strip-c": "--strip-cwd-prefix",
}


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    (tmp_path / "here/a_directory").mkdir(parents=True)
    (tmp_path / "here/a_file").touch()
    monkeypatch.chdir(tmp_path / "here")


def scripts(shell, shims, directory):
    texts = {
        "deja": deja("grep", "--generate", f"complete-{shell}").stdout,
        "rg": run([shims / "rg", "--generate", f"complete-{shell}"]).stdout,
    }
    if shell != "powershell":
        texts["fd"] = run([shims / "fd", "--gen-completions", shell]).stdout
    for name, text in texts.items():
        (directory / f"_{name}").write_bytes(text)
    return [directory / f"_{name}" for name in texts]


def press_tab(shell, setup):
    """Type each line into an interactive shell, whose commands only record their last argument."""
    recorders = "; ".join(f'{name}() {{ echo "${{@: -1}}" >> ../typed; }}' for name in ("deja", "rg", "fd"))
    keyboard, terminal = os.openpty()
    with subprocess.Popen(shell, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True):
        os.close(terminal)
        keys = f"{setup}\n{recorders}\n" + "".join(f"{line}\t\n" for line in UNIX_LINES) + "exit\n"
        os.write(keyboard, keys.encode())
        with pytest.raises(OSError, match="Input/output error"):  # which is how a terminal ends
            while True:
                os.read(keyboard, 65536)
    os.close(keyboard)
    with open("../typed") as file:
        return dict(zip(UNIX_LINES, [word.rstrip("=/\n") for word in file], strict=True))


def test_bash(shims, tmp_path):
    setup = "; ".join(f". {path}" for path in scripts("bash", shims, tmp_path))
    assert press_tab([program("bash"), "--norc", "-i"], setup) == UNIX_LINES


@pytest.mark.parametrize("way", ["on fpath", "sourced"])
def test_zsh(shims, tmp_path, way):
    shell = [program("zsh"), "-fi"]
    sourcing = "; ".join(f". {path}" for path in scripts("zsh", shims, tmp_path))
    start = "autoload -U compinit; compinit -Du"
    setup = f"fpath=({tmp_path} $fpath); {start}" if way == "on fpath" else f"{start}; {sourcing}"
    assert press_tab(shell, setup) == UNIX_LINES


def test_fish(shims, tmp_path):
    shell = program("fish")
    script = ["set fish_complete_path", *(f"source {path}" for path in scripts("fish", shims, tmp_path))]
    script += [f"complete -C '{line}' | cut -f1 | head -1; echo @" for line in UNIX_LINES]
    result = run([shell, "--no-config", "-c", "\n".join(script)], text=True)
    offers = zip(UNIX_LINES, result.stdout.split("@\n"), strict=False)
    assert result.stderr == ""
    assert {line: offer.rstrip("=/\n") or line.split()[-1] for line, offer in offers} == UNIX_LINES


def test_powershell(shims, tmp_path):
    shell = program("pwsh")
    script = [
        f"Get-Content -Raw {path} | Invoke-Expression" for path in scripts("powershell", shims, tmp_path)
    ]
    script += [f"(TabExpansion2 '{line}').CompletionMatches[0].CompletionText" for line in LINES]
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    result = run([shell, "-NoProfile", "-Command", "; ".join(script)], text=True, env=quiet)
    assert result.stderr == ""
    assert dict(zip(LINES, re.sub(r"\./", "", result.stdout).split(), strict=True)) == LINES


def test_an_unknown_kind_is_refused():
    with pytest.raises(UsageError, match="'complete-csh': expected one of man, complete-bash"):
        render(DEJA, "complete-csh", every_command)

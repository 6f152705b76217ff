"""Each flag, and each way to get one wrong, gives GNU find's output, messages and status."""

import itertools
import os
import random
import time

import pytest
from gnu_find_cases import WIDENING, assert_like_gnu, by_deja, by_gnu, fixed_tree, words
from trees import make

from dejafind.dialects.gnu_find import COMMAND
from dejafind.flags.table import CACHE_FLAGS
from dejafind.match.posix.syntaxes import SYNTAXES

# A command line on each line, or several between bars.
CASES = {
    "starts": r"""
        | a/ a// ./a/. | '' big | missing a/b | big/ | - | -- a | -- -name big | ')' , | / -maxdepth 0 -name /
        // /// -maxdepth 0 -name / | a// a/b/ -name b -o -name a | links/dir | links/dir/ | links/dangling/
        -H links/dir links/dangling bad/loop bad/through -printf '%p %y\n' | -L links/dangling bad/loop
        -L | -L -type l | -L -depth | -L -maxdepth 2 -xtype l | -L -P links | -P -H links/dir | bad -follow
        -L -mindepth 3 | -L bad -prune | 'odd/\x' "odd/it's?" 'é’' odd/-x/y
    """,
    "operators": r"""
        ! -type d | -not -not -type d | ! ! ! -type f | -name big -o -name a -a -type f | -type f -and -empty
        -name big -or -name a , -type l | -print , -false -o -print | ( -name a -o -name big ) -type d
        -false -print -o -name big | ! ( -type d -o -type f ) | -name a -prune | -name a -prune -o -print
        -depth -name a -prune | -name a -prune -depth | -maxdepth 1 -o -print | -quit | a big -print -quit
        -name none -quit -o -name a | -o | -true -o | -print -o | ! | -print ! | ( | ( ) | ( -true | -true )
        -print ) | ( -print | ( -true -o ) | ( ! ) | -true -a -a -true | -true , | ( , -true ) | -print (
        -name a big | -name a none | -foo | --foo | -name | ---noop | -true -L | -true -- | -true -D
    """,
    "options": r"""
        -maxdepth 0 | -mindepth 2 -maxdepth 2 | -mindepth 3 -maxdepth 1 | -maxdepth 01 | -maxdepth -1
        -maxdepth +1 | -maxdepth x | -mindepth '' | -maxdepth 99999999999 | -mindepth | -d | -xdev | -mount
        -noleaf -ignore_readdir_race -noignore_readdir_race | -warn -d | -warn -name a -maxdepth 1
        -warn -name a/b | -warn -iname a/ -nowarn -name b/ | -path a/ | a/ -ipath A/ | -daystart
        -O0 a | -O3 -L a | -O | -Ox | -O1x | -O70000 | -D | -D '' | -D nonsense a | -delete -prune
        -files0-from | -files0-from missing | a -files0-from big | -files0-from a | -files0-from a/empty
        -files0-from - -ok true ; | -files0-from big
    """,
    "names": r"""
        -name '*.txt' | -iname '*.txt' | -name '.*' | -iname é | -name '?' | -name '[' | -name '\*' | -name ''
        -name '\' | -name '\\' | -name '[[:upper:]]*' | -name '[!a-c]*' | -path './a/*'
        -wholename '*b/?.txt'
        -ipath '*B/d*' | -iwholename ./A | -lname '../*' | -ilname NOWHERE | -L links -lname '*'
        -regex '.*\.txt' | -iregex '.*\.txt' | -regex a | -regex './a\|./a/b' | -regex '.*/.' | -regex '\('
        -regex '[' | -regextype x | -regextype | -regextype posix-extended -regex '(.*/)?[a-z]{3}'
    """,
    "properties": r"""
        -type f | -type p,s,l | -type b,c | -xtype f | -xtype l | -xtype d,p | -H links/dir -xtype l
        -type ''
        -type x | -type ff | -type f, | -type f,f | -type ,f | -xtype D | -empty | -L -empty | -size 0
        -size 1 | -size -1k | -size 5k | -size +4999c | -size 2500w | -size 10b | -size 1M | -size -2G
        -size +-1 | -size ++1 | -size '' | -size 1x | -size k | -size 1.5k | -size 18446744073709551615G
        -size 18446744073709551616 | -size -0 | -links 2 | -links +2 | -links ' 1' | -links x | -inum -1
        -inum +1 | -uid 0 | -uid +0 | -gid -1 | -gid 1x | -user root | -user 0 | -group root | -group 12345
        -user 4294967295 | -user 4294967296 | -user nobody-here | -group '' | -user -1 | -nouser | ! -nogroup
        -samefile big | -samefile links/file | -H -samefile links/file | -L links -samefile links/dangling
        -samefile missing | -samefile '' | -readable | -writable | -executable | -true | -false
        /proc -maxdepth 0 -fstype proc | -fstype none | -fstype unknown | -context x
    """,
    "modes": r"""
        -perm 644 | -perm -644 | -perm /111 | -perm /000 | -perm -0 | -perm 04755 | -perm +111 | -perm 8
        -perm 17777 | -perm u=rw,go=r | -perm -u+s | -perm /g+s,o+t | -perm -a+X | -perm /X | -perm +X
        -perm u=rwx,g=u-w,o=g | -perm =rw,g-w,o-w | -perm +u+x | -perm -+t | -perm u | -perm u+r, | -perm ''
        -perm - | -perm = | -perm -=600 | -perm u=600 | -perm a+rwxs,u-s,o-w | -perm -g+s,g=rx | -perm u+ur
    """,
    "times": r"""
        -mtime 0 | -mtime 1 | -mtime +1 | -mtime -1 | -mtime -0.3 | -mtime +0 | -mtime 1e1 | -mtime 0x10
        -atime -0 -type f | -ctime 0 | -ctime +0 | -mmin -60 | -mmin +60 | -amin -0 -type f | -cmin -90
        -mtime x | -mtime '' | -mmin 1_0 | -mtime nan | -mtime 1e999 | -mtime --1 | -daystart -mtime +5
        -used +0 -type f | -used 500 | -used -490 -type p | -used x | -newer big | -newer links/file
        -H -newer links/file | -newer missing | -cnewer big | -type f -anewer big | -newermm big
        -newerma big
        -newermc big | -type p -neweram big | -type p -neweraa big | -type p -newerac big | -newercm big
        -newerca big | -newercc big | -newermt '1 week ago' | -type p -newerat tomorrow | -newerct 2001-01-01
        -newermt nonsense | -newermt | -newertm big | -newerxy big | -newerBt now | -newermB big
    """,
    "printing": r"""
        -print | -print0 | -ls | -L links -ls | /dev/null -ls | -fprint /dev/stdout | -fprint0 /dev/stderr
        -fls /dev/stdout | -fprintf /dev/stdout '%p\n' | -fprint /dev/full | -false -fprint /dev/full
        -fprint missing/x | -fprint | -fprintf /dev/null | -printf | -printf '' | -printf % | -printf '%5'
        -printf '%{' | big -printf 'a\' | big -printf '\a\b\f\n\r\t\v\\\0\101\1011\400\8\q%%%5%%z%-3z%T'
        big -printf 'a\cb' | big -printf '%B@ %Bc'
        . ./ a/ a// ./a/b/ / // /dev -maxdepth 0 -printf '%h,%f\n'
        a/ ./a a/b// -printf '%H,%P,%h,%f,%d\n' | -printf '%p %y %Y %l\n' | -L -printf '%p %y %Y %l %m\n'
        -printf '%b %D %F %g %G %i %k %m %M %n %s %S %u %U %c %t\n' | -type f -printf '%a %A@ %C+\n'
    """,
    "commands": r"""
        -exec echo {} ; | -type f -exec printf '%s\n' {} + | -exec test -d {} ; -print | -exec false {} +
        -exec false ; | -exec echo a{}b{} + ; | big -exec echo {} + -exec echo again {} + | big -exec none ;
        big -exec none {} + | big -exec ./a ; | big -exec sh -c 'kill $$' ; | big -exec sh -c 'kill $$' {} +
        big -printf a -exec echo b ; -printf c | big pipe -exec echo {} + -quit | -exec | -exec ; | -exec echo
        -exec echo {} {} + | -exec echo a{} + | -exec echo {} a + | -ok echo {} + | /bin/true -exec {} +
        -execdir sh -c 'echo "$PWD $0"' {} ;
        a/ a// a/b ./a/b/ / . .. -prune -execdir sh -c 'pwd; echo $0' {} ;
        -execdir sh -c 'for n; do echo "$PWD $n"; done' - {} + | a/b big pipe -execdir sh -c 'echo $#' - {} +
        -depth -execdir printf '%s\n' {} + | -L links -execdir pwd ; | big -ok echo ; | big -okdir echo {} ;
    """,
}


def command_lines(text):
    return [one.strip() for line in text.strip().splitlines() for one in f" {line}".split(" | ")]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return fixed_tree(tmp_path_factory.mktemp("fixed") / "tree")


@pytest.mark.parametrize(
    "group", [pytest.param(group, marks=[pytest.mark.kernels] * (group != "commands")) for group in CASES]
)
def test_cases(group, tree):
    for command in command_lines(CASES[group]):
        assert_like_gnu(command, tree)


def test_every_flag_has_a_case():
    used = {word for text in CASES.values() for line in command_lines(text) for word in words(line)}
    ours = {name for flag in CACHE_FLAGS for name in (*flag.names, flag.undo)}
    assert {name for flag in COMMAND.flags() for name in flag.names} - ours <= used


@pytest.mark.parametrize("env", [{"LC_ALL": "C"}, {"LANG": "missing.UTF-8"}, {"POSIXLY_CORRECT": "1"}])
def test_environments(env, tree):
    for command in command_lines(CASES["names"] + "é odd/\udcffx | -ls | -warn -d -path a/"):
        assert_like_gnu(command, tree, env=env)


def test_refused_environments(tree):
    assert assert_like_gnu("big", tree, env={"FIND_BLOCK_SIZE": "1"})[0] == 1
    for path in (".:/bin", "/bin:", "/bin::/usr/bin", "bin:/bin", ""):
        assert assert_like_gnu("big -execdir true ;", tree, env={"PATH": path})[0] == 1


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_regex_types(syntax, tree):
    for regex in (r".*/(a|big)", r".*/\(a\|big\)", r".*/.\{3\}", ".*/[[:lower:]]{4}", r"\./a+", "./odd/.."):
        assert_like_gnu(["-regextype", syntax, "-regex", regex], tree)


def test_each_directive_with_each_flag(tree):
    shapes = itertools.product(
        ["", "-", "+", " ", "#", "-#", "+ "], ["", "1", "12", "012"], ["", ".", ".2", ".9"]
    )
    for_each = [f"%{flags}{width}{precision}" for flags, width, precision in shapes]
    for letter in [*"bdDfFgGhHiklmMnpPsStuUyY%", "T@", "TY"]:
        assert_like_gnu([".", "-maxdepth", "2", "-printf", f"{letter}|".join([*for_each, "\n"])], tree)


@pytest.mark.parametrize("zone", ["UTC0", "EST5EDT,M3.2.0,M11.1.0", "IST-5:30"])
def test_each_letter_of_a_time(zone, tmp_path, monkeypatch):
    for number, moment in enumerate([0, -1_500_000_000, 10**18 + 1, 1_720_000_059_999_999_999, 10**19]):
        os.utime(make(tmp_path, {str(number): ""}) / str(number), ns=(moment, moment))
    letters = [chr(code) for code in range(33, 127)]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        assert_like_gnu(["-printf", "".join(f"%T{letter}|" for letter in letters) + "%t\n", "-ls"], tmp_path)
        assert_like_gnu("-newermt 2200-01-01", tmp_path)
        assert_like_gnu("-printf '%T@ %i\n'", tmp_path)
    time.tzset()


@pytest.mark.kernels
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_generated_globs(locale, tmp_path):
    generator = random.Random(1)
    letters = [*"aabBcK.-]![\\*^", "é", "É", "\udcc3", "\u212a"]
    parts = [*letters, *"****??", "[a-c]", "[!a]", "[]a]", "[^]]", "[[:alpha:]]", "[[:no:]]", "[é-ü]"]
    names = {"".join(generator.choices(letters, k=generator.randint(1, 5))) for _ in range(300)} - {".", ".."}
    make(tmp_path, dict.fromkeys(names, ""))
    for _ in range(3 * WIDENING):
        command = []
        for number in range(200):
            glob = "".join(generator.choices(parts, k=generator.randint(1, 5)))
            command += [",", generator.choice(["-name", "-iname"]), glob, "-printf", f"{number} %f\n"]
        assert_like_gnu(command[1:], tmp_path, env={"LC_ALL": locale})


def test_generated_modes(tmp_path):
    generator = random.Random(2)
    for mode in {
        generator.choice([0o7777, 0o777, 0o6666, 0o555]) & generator.getrandbits(12) for _ in range(99)
    }:
        make(tmp_path, {f"f{mode:o}": "", f"d{mode:o}/": ""})
        for kind in "fd":
            os.chmod(tmp_path / f"{kind}{mode:o}", mode)
    parts = ["u+", "g=", "o-", "a+", "go=", "=", "+", "-", ",", *"rwxXstug", "rw", "7"]
    for _ in range(120 * WIDENING):
        mode = generator.choice(parts[:7]) + "".join(generator.choices(parts, k=generator.randint(1, 4)))
        assert_like_gnu(["-maxdepth", "1", "-perm", generator.choice("-/") + mode], tmp_path)


def test_starting_points_from_a_list(tree):
    for names in (b"", b"a", b"a\0big\0", b"\0a\0\0missing\0", b"odd/-x\0(\0" + b"x" * 70_000):
        assert_like_gnu("-files0-from - -maxdepth 1", tree, input=names)
    assert_like_gnu("-files0-from /dev/null -files0-from -", tree, input=b"a/b")


def test_answers_to_ok(tree):
    command = "big pipe socket a/É a/empty -ok sh -c 'echo $0' {} ; -o -print"
    assert by_deja("big -ok cat ;", tree, input=b"y\nnot for cat")[1] == b""
    answers = b"y\nno\nYes please\n y\n"
    assert by_deja(command, tree, input=answers) == by_gnu(command, tree, input=answers)


def test_two_names_of_a_file_share_it(tmp_path):
    make(tmp_path, {"out": "old text", "link": "->out", "x": ""})
    assert by_deja("x x -fprint out -fprintf link b -fprint0 ./out", tmp_path) == (0, b"", b"")
    assert (tmp_path / "out").read_bytes() == b"x\nbx\0" * 2


def test_siblings_come_in_path_order(tmp_path):
    make(tmp_path, {"b/y": "", "a/z": "", "a.c": "", "a/B/": ""})
    assert by_deja("", tmp_path)[1].split() == b". ./a ./a/B ./a/z ./a.c ./b ./b/y".split()
    assert by_deja("-depth", tmp_path)[1].split() == b"./a/B ./a/z ./a ./a.c ./b/y ./b .".split()


def test_a_long_or_deep_expression(tree):
    count = 3000
    assert by_deja(["("] * count + ["-name", "big"] + ["-o", "-false", ")"] * count, tree)[1] == b"./big\n"
    assert by_deja(["!"] * count + ["-name", "big"], tree)[1] == b"./big\n"

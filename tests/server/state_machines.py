"""The state machines of names and of contents, through the server of the plugin through_server.

Only `.ci/run server` collects this file.
"""

import pytest
from changing_files import ChangingFiles
from changing_tree import ChangingTree
from commands import in_process
from grep_cases import without_times
from hypothesis import seed, settings
from hypothesis.stateful import invariant, run_state_machine_as_test
from programs import deja

_FLAGS = {
    "patterns": lambda patterns: [f"--and={pattern}" for pattern in patterns],
    "hidden": lambda is_on: ["--hidden"] * is_on,
    "follow": lambda _: [],  # the server would decline it
    "require_git": lambda is_on: ["--no-require-git"] * (not is_on),
    "types": lambda types: [f"--type={kind}" for kind in types],
    "max_depth": lambda depth: [f"--max-depth={depth}"],
}


def check(command, *arguments, cwd):
    served = deja(command, *arguments, cwd=cwd)
    live = in_process(command, "--no-cache", *arguments, cwd=cwd)
    assert (served.returncode, without_times(served.stdout), served.stderr) == live


class ServedTree(ChangingTree):
    def checked(self, path, **query):
        flags = [flag for name, value in query.items() for flag in _FLAGS[name](value)]
        check("find", *flags, "", str(path), cwd=self.root)

    @invariant()
    def everything_is_listed(self):
        check("find", "--unrestricted", cwd=self.root)
        check("find", cwd=self.root)


class ServedFiles(ChangingFiles):
    @invariant()
    def answers_are_live(self):
        for patterns, *flags in [([r"\w\d\b"], "-l"), (["alpha"], "-i"), *self.asked]:
            check("grep", *flags, *(f"-e{pattern}" for pattern in patterns), cwd=self.root)


@pytest.mark.parametrize("number", range(3))  # one for each share of the cases
@pytest.mark.parametrize("machine", [ServedTree, ServedFiles])
def test_the_served_answer_is_the_live_one(tmp_path, quick_settling, machine, number):
    seeded = seed(number)(type("Machine", (machine,), {"scratch": tmp_path}))
    limits = settings(max_examples=6, stateful_step_count=20, derandomize=False)
    run_state_machine_as_test(seeded, settings=limits)

"""The example in docs/opencl.md. It is run here because the device's kernels are already compiled."""

import shlex

from commands import in_process
from documents import claimed_by
from trees import make


def test_the_example_of_the_manual(device, request, tmp_path):
    make(tmp_path, {"src/it.py": "pass\n# TODO\n"})
    _, *arguments = shlex.split(claimed_by(request)[0])
    assert in_process(*arguments, cwd=tmp_path) == (0, b"src/it.py:2:# TODO\n", b"")

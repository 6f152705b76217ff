import contextlib
import os
from unittest import mock

import pytest
from commands import in_process
from extras import need


@pytest.fixture(scope="session")
def start_cluster():
    need("distributed", "cluster")
    from dejafind.bench.cluster import LoopbackCluster

    return LoopbackCluster


@pytest.fixture(scope="session")
def cluster(start_cluster, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        # On a loaded machine, stealing would move tasks from where the tests expect them.
        with mock.patch.dict(os.environ, DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING="False"):
            running = stack.enter_context(start_cluster(tmp_path_factory.mktemp("cluster")))
        running.add_workers(2)
        yield running


@pytest.fixture
def like_local(cluster, tmp_path):
    """Checks that a command gives on the cluster what it gives here, and returns that."""

    def compare(command, *arguments, cwd=tmp_path):
        expected = in_process(command, *arguments, cwd=cwd)
        assert in_process(command, "--scheduler", cluster.address, *arguments, cwd=cwd) == expected, arguments
        return expected

    return compare

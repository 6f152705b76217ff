import pytest
from installed import install_shims


@pytest.fixture(scope="session")
def shims(tmp_path_factory):
    return install_shims(tmp_path_factory.mktemp("prefix"))

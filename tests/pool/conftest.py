import pytest
from pool_records import METHODS


@pytest.fixture
def path(tmp_path):
    return tmp_path / "pool"


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture(params=METHODS[:2])
def medium(request):
    """One method for each way of writing: through the page cache, and by cache lines."""
    return request.param

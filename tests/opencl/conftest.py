import pytest
from extras import lacking, need

from dejafind.errors import DejaError


@pytest.fixture(scope="session")
def device(tmp_path_factory):
    """One for all the tests, since a driver takes seconds to compile the kernels."""
    need("pyopencl", "opencl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.mktemp("pocl")))
        from dejafind.opencl import backend

        try:
            found = backend.OpenClDevice()
        except DejaError as error:
            if "no OpenCL device" not in str(error):
                raise
            lacking("an OpenCL device, such as that of Debian's pocl-opencl-icd")
        patch.setattr(backend, "OpenClDevice", lambda: found)
        yield found

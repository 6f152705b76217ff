"""Offers an OpenCL device to the engine."""

from typing import cast

from dejafind import _native
from dejafind.errors import UsageError
from dejafind.opencl.device import OpenClDevice
from dejafind.opencl.grep import DeviceGrep, strings_of
from dejafind.opencl.wc import DeviceCounter
from dejafind.query.grep import GrepQuery
from dejafind.query.reading import ReadSpec
from dejafind.query.specs import Query
from dejafind.query.wc import WcQuery
from dejafind.scan import wc
from dejafind.scan.grep_plan import Plan


def check_supported(query: Query) -> None:
    """Raise UsageError, naming the flag, if no device could run a query."""
    if isinstance(query, GrepQuery):
        strings_of(query.match)
    elif isinstance(query, WcQuery) and wc.WIDTH in query.columns:
        raise UsageError("--device opencl cannot be used with --max-line-length")


class OpenClBackend:
    """The engine's `Device`, for the queries that pass `check_supported`. Making it may raise DejaError."""

    def __init__(self) -> None:
        self.device = OpenClDevice()

    def grep_kernel(self, plan: Plan) -> _native.Grep:
        """A stand-in for `plan.kernel`."""
        return cast("_native.Grep", DeviceGrep(self.device, plan))

    def count_kernels(self, counting: wc.Counting) -> DeviceCounter:
        """A stand-in for `counting.kernels`."""
        return DeviceCounter(self.device)

    def reading(self, read: ReadSpec) -> ReadSpec:
        """Have one thread read ahead while the others wait for the device, unless the user chose a mode."""
        return read.replace(io="blocked") if read.io == "auto" else read

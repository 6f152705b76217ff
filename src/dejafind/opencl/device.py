"""An OpenCL device, as the pipeline's threads use it.

Each thread has its own queue and buffers and waits without the GIL, so one block is on its way to the device
while another is in a kernel and a third is being read.
"""

import threading
import warnings
from importlib import resources
from typing import Any

from dejafind.errors import DejaError, UsageError
from dejafind.scan import wc

try:
    import numpy as np
    import pyopencl as cl
except ImportError:
    raise UsageError("--device opencl needs pyopencl: pip install 'dejafind[opencl]'") from None

__all__ = ["SPAN", "OpenClDevice", "np"]  # importing numpy from here gives the message above without it

SPAN = 512  # bytes to a work item: at most 127 vectors, since a lane counts in a signed byte
LONGEST_TEXT = 1 << 31  # the kernels' offsets are 32 bits
_GROUP = 64  # work items to a group; fixed, since some drivers compile a kernel again for each size
_SLACK = 64  # spare bytes after a text, since the kernels load whole vectors


def _best_device() -> Any:
    devices = []
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    for platform in platforms:
        try:
            devices += platform.get_devices()
        except cl.Error:
            pass
    devices = [one for one in devices if one.available and one.compiler_available and one.endian_little]
    if not devices:
        raise DejaError("no OpenCL device was found; install a driver, such as pocl-opencl-icd for the CPU")
    return min(devices, key=lambda one: bool(one.type & cl.device_type.CPU))


class OpenClDevice:
    """The first GPU or accelerator, or else the first CPU that has a driver."""

    def __init__(self) -> None:
        device = _best_device()
        self.name = f"{device.name.strip()} ({device.platform.name.strip()})"
        self.is_cpu = bool(device.type & cl.device_type.CPU)
        self._per_thread = threading.local()
        self._lock = threading.Lock()
        defined = {"SPAN": SPAN, "COUNT_UTF8": wc.COUNT_UTF8, "COUNT_POSIX": wc.COUNT_POSIX}
        source = resources.files(__package__).joinpath("kernels.cl").read_text()
        try:
            self._context = cl.Context([device])
            with warnings.catch_warnings(action="ignore"):  # pyopencl warns of any compiler output
                self._program = cl.Program(self._context, source).build(
                    ["-w", *(f"-D{name}={value}" for name, value in defined.items())], cache_dir=False
                )
            self._group = min(_GROUP, device.max_work_group_size)
        except cl.Error as error:
            raise self._failure(error) from None

    def run(self, kernel: str, items: int, text: Any, table: Any, result: Any, *numbers: int) -> None:
        """Fill the array `result` by kernel(text, table, result, items, *numbers)."""
        if len(text) >= LONGEST_TEXT:
            raise DejaError("a line of over 2 GiB is too long for --device opencl")
        own = vars(self._per_thread)
        try:
            if kernel not in own:
                with self._lock, warnings.catch_warnings(action="ignore"):
                    own["queue"], own[kernel] = (
                        cl.CommandQueue(self._context),
                        cl.Kernel(self._program, kernel),
                    )
            queue = own["queue"]
            buffers = [
                self._buffer("text", len(text) + _SLACK),
                self._buffer("table", table.nbytes),
                self._buffer("result", result.nbytes),
            ]
            # Keep the events until the end, since pyopencl waits for a copy when its event is dropped.
            _sending = [
                cl.enqueue_copy(queue, buffer, data, is_blocking=False)
                for buffer, data in zip(buffers, (text, table), strict=False)
            ]
            size = -(-items // self._group) * self._group
            own[kernel](queue, (size,), (self._group,), *buffers, *map(np.uint32, (items, *numbers)))
            cl.enqueue_copy(queue, result, buffers[2])
        except cl.Error as error:
            raise self._failure(error) from None

    def _buffer(self, role: str, size: int) -> Any:
        """This thread's buffer for a role, replaced by a larger one if need be."""
        own = vars(self._per_thread)
        if role not in own or own[role].size < size:
            own[role] = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size + size // 4)
        return own[role]

    def _failure(self, error: Exception) -> DejaError:
        reason = str(error).strip().partition("\n")[0]
        return DejaError(f"the OpenCL device {self.name} failed: {reason}")

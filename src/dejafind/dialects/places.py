"""--scheduler and --device. A command imports this only when it is given one of them."""

from typing import TYPE_CHECKING

from dejafind.blocks.inputs import ReadOptions
from dejafind.cli import console
from dejafind.errors import UsageError

if TYPE_CHECKING:
    from dejafind.cluster.wc import ClusterWc
    from dejafind.engine.grep import Grep, GrepOptions
    from dejafind.engine.wc import Counting
    from dejafind.opencl.device import Device
    from dejafind.scan.grep_plan import Format


def placed_grep(options: "GrepOptions", format: "Format") -> "Grep":
    _refuse_both(options)
    if options.scheduler is not None:
        from dejafind.cluster.grep import ClusterGrep

        return ClusterGrep(options, format, options.scheduler)
    from dejafind.engine.grep import Grep
    from dejafind.opencl.grep import move_to_device, strings_of

    strings, search = strings_of(options), Grep(options, format)
    move_to_device(search.plan, strings, _device(options, tell=options.explain))
    return search


def placed_wc(options: ReadOptions, counting: "Counting", *, tell: bool) -> "ClusterWc | None":
    """What counts on a cluster; for a device, `counting` itself is changed."""
    _refuse_both(options)
    if options.scheduler is not None:
        from dejafind.cluster.wc import ClusterWc

        return ClusterWc(options.scheduler)
    from dejafind.opencl.wc import DeviceCounter
    from dejafind.scan.wc import COUNT_WIDTH

    if counting.rules & COUNT_WIDTH:
        raise UsageError("--device opencl cannot be used with --max-line-length")
    counting.kernels = DeviceCounter(_device(options, tell=tell))
    return None


def _refuse_both(options: ReadOptions) -> None:
    if options.scheduler is not None and options.device != "cpu":
        raise UsageError(f"--scheduler cannot be used with --device {options.device}")


def _device(options: ReadOptions, *, tell: bool) -> "Device":
    from dejafind.opencl.device import Device, overlap_reading

    device = Device()
    overlap_reading(options)
    if tell:
        console.warn(f"device: {device.name}")
    return device

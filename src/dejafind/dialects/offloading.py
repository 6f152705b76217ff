"""--scheduler and --device. A command imports this only when it is given one of them."""

from dejafind.context import Context
from dejafind.dialects.request import Request
from dejafind.engine.resources import Resources
from dejafind.errors import UsageError
from dejafind.query.grep import GrepQuery
from dejafind.query.specs import FindQuery, Query


def offloaded(request: Request, resources: Resources, ctx: Context, *, tell: bool) -> Resources:
    """Add the cluster or the device that a request asks for. `tell` prints the device's name."""
    if request.scheduler is not None and request.device != "cpu":
        raise UsageError(f"--scheduler cannot be used with --device {request.device}")
    assert request.query
    if request.scheduler is not None:
        from dejafind.cluster.client import DaskCluster

        _check_patterns(request.query)
        return resources.replace(cluster=DaskCluster(request.scheduler))
    from dejafind.opencl.backend import OpenClBackend, check_supported

    check_supported(request.query)
    _check_patterns(request.query)
    backend = OpenClBackend()
    if tell:
        ctx.warn(f"device: {backend.device.name}")
    return resources.replace(device=backend)


def _check_patterns(query: Query) -> None:
    """Raise for a bad pattern now, since connecting or compiling kernels is slow and may itself fail."""
    if isinstance(query, GrepQuery):
        from dejafind.scan.grep_plan import Format, Plan

        Plan(query.match, Format())
    elif isinstance(query, FindQuery):
        from dejafind.tree.name_matchers import matchers_for

        matchers_for(query.where)

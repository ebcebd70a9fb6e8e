"""What Ray has given this worker."""

import ray


def thread_count() -> int:
    """One for each whole CPU. The default, one for each of the machine's cores, would crowd out others."""
    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 0)))

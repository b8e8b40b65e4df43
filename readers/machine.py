"""The cores and memory that this process may use, in a container too."""

import math
import os
from pathlib import Path


def _control_group(*names: str) -> list[float]:
    """The numbers in a container's limit files, or none where there is no limit."""
    try:
        numbers = [float(word) for name in names for word in Path("/sys/fs/cgroup", name).read_bytes().split()]
    except (OSError, ValueError):
        return []
    return numbers if min(numbers, default=0) > 0 else []


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _control_group("cpu.max") or _control_group("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(cores, math.ceil(quota[0] / quota[1])) if quota else cores


def available_memory() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**32
    return int(min([installed, *_control_group("memory.max"), *_control_group("memory/memory.limit_in_bytes")]))

"""How many threads anytok may run at once."""

import os

from anytok.errors import TokenizerError

CGROUP_ROOT, OWN_CGROUPS = "/sys/fs/cgroup", "/proc/self/cgroup"

_quota: list[int | None] = []


def available_cores() -> int:
    """The cores that this process may run on, within its container's CPU quota and ANYTOK_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not _quota:
        _quota.append(cpu_quota())
    return capped(min(cores, _quota[0] or cores))


def capped(threads: int) -> int:
    """`threads`, or ANYTOK_THREADS if that is less."""
    setting = os.environ.get("ANYTOK_THREADS")
    if not setting:
        return threads
    if not setting.isdecimal() or int(setting) < 1:
        raise TokenizerError(f"ANYTOK_THREADS is {setting!r}; set it to a whole number from 1 up")
    return min(threads, int(setting))


def cpu_quota() -> int | None:
    """The tightest quota of this process's control group and those above it, in cores and rounded up."""
    quotas = []
    for line in _read(OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        # Version 2 has one tree, with no controller named, and version 1 a tree for each.
        if not controllers or "cpu" in controllers.split(","):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            names = group.rstrip("/").split("/")
            for depth in range(len(names)):
                folder = os.path.join(CGROUP_ROOT, controllers, *names[: depth + 1])
                match " ".join(_read(os.path.join(folder, file)) for file in files).split():
                    case [quota, period] if quota.isdecimal():
                        quotas.append(-(-int(quota) // int(period)))
    return min(quotas, default=None)


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""

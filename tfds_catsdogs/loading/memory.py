"""The memory that this process can really get."""

import contextlib
import pathlib

import psutil

_CGROUP_FILES = [
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
]


def available_bytes(root: pathlib.Path = pathlib.Path("/")) -> int:
    """The least of what the machine, the container and `ulimit -v` allow."""
    room = [psutil.virtual_memory().available, *_container_room(root)]
    with contextlib.suppress(ImportError):
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            room.append(limit - psutil.Process().memory_info().vms)
    return max(0, min(room))


def _container_room(root: pathlib.Path) -> list[int]:
    """A limit may be set on this process's control group, or on any above it."""
    groups = {pathlib.PurePosixPath("/")}
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = pathlib.PurePosixPath(line.split(":", 2)[-1])
            groups.update([group, *group.parents])
    room = []
    for group in groups:
        for controller, limit, usage, reclaimable in _CGROUP_FILES:
            folder = root / "sys/fs/cgroup" / controller / str(group).lstrip("/")
            with contextlib.suppress(OSError, ValueError):  # "max" means no limit.
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                room.append(free)
                counters = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                room[-1] += int(counters.get(reclaimable, 0))
    return room

"""The cluster's cgroups: one tree in each hierarchy, with a group for the hub and for each node."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from e2e.harness.cluster import NAME
from e2e.harness.processes import Argument, run, wait_until

MOUNT = Path("/sys/fs/cgroup")


class Cgroups:
    def __init__(self, cluster_folder: Path) -> None:
        # The trees are recorded, because whoever removes them may live in other cgroups than their maker.
        self._record = cluster_folder / "cgroups"

    def create(self, groups: Iterable[str]) -> None:
        # Version 1 keeps the cluster under the caller's limits. Version 2 allows no busy parent.
        parents = [MOUNT] if _is_unified() else [MOUNT / name / own for name, own in _hierarchies().items()]
        self._record.write_text("\n".join(str(parent / NAME) for parent in parents))
        for tree in self._trees():
            for group in [tree, *(tree / name for name in groups)]:
                _make(group)

    def command(self, group: str, *argv: Argument) -> list[Argument]:
        """Wraps a command line so that it runs in the group."""
        joins = [f"echo 0 > {shlex.quote(str(tree / group / 'cgroup.procs'))}" for tree in self._trees()]
        return ["sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh", *argv]

    def processes(self, group: str) -> set[int]:
        lists = [tree / group / "cgroup.procs" for tree in self._trees()]
        return {int(pid) for file in lists if file.exists() for pid in file.read_text().split()}

    def remove(self) -> None:
        """Returns once every process has gone, since only an empty cgroup can be removed."""

        def removed() -> bool:
            trees = [tree for tree in self._trees() if tree.exists()]
            if trees:
                run("find", *trees, "-depth", "-type", "d", "-delete")
            return True

        wait_until(removed, "the cluster's processes to end")

    def _trees(self) -> list[Path]:
        return [Path(line) for line in self._record.read_text().splitlines()] if self._record.exists() else []


def mount_own_view() -> None:
    """Inside new cgroup and mount namespaces, mounts a /sys in which the caller's group is the root."""
    unified, hierarchies = _is_unified(), _hierarchies()
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    if unified:
        run("mount", "-t", "cgroup2", "cgroup2", MOUNT)
        # The kubelet can hand controllers to pods only from a group that holds no process.
        (MOUNT / "system").mkdir()
        for pid in set((MOUNT / "cgroup.procs").read_text().split()) - {"0"}:
            (MOUNT / "system" / "cgroup.procs").write_text(pid)
        _delegate(MOUNT)
        return
    run("mount", "-t", "tmpfs", "tmpfs", MOUNT)
    for name in hierarchies:
        (MOUNT / name).mkdir()
        run(
            "mount",
            "-t",
            "cgroup",
            "-o",
            "none,name=systemd" if name == "systemd" else name,
            name,
            MOUNT / name,
        )


def _is_unified() -> bool:
    return (MOUNT / "cgroup.controllers").exists()


def _hierarchies() -> dict[str, str]:
    """The mounted version 1 hierarchies, each with the caller's group in it."""
    entries = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    groups = {controllers.removeprefix("name="): own.lstrip("/") for _, controllers, own in entries}
    return {name: own for name, own in groups.items() if name and (MOUNT / name).is_dir()}


def _make(group: Path) -> None:
    group.mkdir(exist_ok=True)
    if _is_unified():
        _delegate(group.parent)
    elif (group / "cpuset.cpus").exists():
        # A new cpuset is empty, and takes no process until it is filled.
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (group / setting).write_text((group.parent / setting).read_text())


def _delegate(group: Path) -> None:
    controllers = (group / "cgroup.controllers").read_text().split()
    (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))

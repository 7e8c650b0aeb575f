"""Turns cron schedules into the windows that the policy reads."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from infershift.api.schedule import Schedule
from infershift.api.workload import Workload
from infershift.policy.spec import Window

_CLOCK_CHANGE_SECONDS = 7200


class Timetable:
    def __init__(self) -> None:
        self._known: dict[tuple[Schedule, bool], Window] = {}

    def windows(self, workload: Workload, now: float) -> tuple[Window, ...]:
        """For each schedule, the window that is open, or else the next."""
        keys = [(schedule, workload.spec.routing == "None") for schedule in workload.spec.schedules]
        self._known = {
            key: known if (known := self._known.get(key)) and now < known.closes_at else window_of(*key, now)
            for key in keys
        }
        return tuple(self._known.values())


def window_of(schedule: Schedule, for_workers: bool, now: float) -> Window:
    zone = ZoneInfo(schedule.time_zone)

    def following(expression: str, after: float) -> float:
        times = (each.timestamp() for each in CronSim(expression, datetime.fromtimestamp(after, zone)))
        # In an hour that the clocks repeat, the library goes by the wall clock and offers the first pass.
        return next((time for time in times if time > after), math.inf)

    def latest(expression: str) -> float:
        # From a little ahead, for the same reason.
        ahead = datetime.fromtimestamp(now + _CLOCK_CHANGE_SECONDS, zone)
        times = (each.timestamp() for each in CronSim(expression, ahead, reverse=True))
        return next((time for time in times if time <= now), -math.inf)

    def is_skipped(start: float) -> bool:
        """The clocks have jumped from its start to its end."""
        before, after = (datetime.fromtimestamp(time, zone).utcoffset() for time in (start - 1, start))
        return before != after and following(schedule.end, start - 1) == start

    opens_at = latest(schedule.start)
    if opens_at == -math.inf or opens_at < latest(schedule.end):
        opens_at = following(schedule.start, now)
    if opens_at < math.inf and is_skipped(opens_at):
        opens_at = following(schedule.start, opens_at)
    closes_at = following(schedule.end, opens_at) if opens_at < math.inf else math.inf
    usual = int(schedule.placement is not None and not for_workers)
    least = usual if schedule.min_replicas is None else schedule.min_replicas
    return Window(schedule.name, opens_at, closes_at, schedule.placement, least, schedule.finish_backlog)

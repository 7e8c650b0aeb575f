"""`spec.schedules`."""

from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, ConfigDict, Field

from infershift.api.fields import Model, rule, rules


def _cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime.now(ZoneInfo("UTC"))))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{expression!r} is not a cron expression that ever comes: {error}") from None
    return expression


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None
    return name


_FIVE_FIELDS = rule(
    "self.matches('^ *[-0-9A-Za-z*/,#]+( +[-0-9A-Za-z*/,#]+){4} *$')",
    "must be five cron fields, such as '0 8 * * mon-fri'",
)
Cron = Annotated[str, Field(max_length=128, json_schema_extra=rules(_FIVE_FIELDS)), AfterValidator(_cron)]


class Schedule(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.placement) || has(self.minReplicas) || self.finishBacklog",
                "give placement, minReplicas or finishBacklog",
            ),
            rule("self.start != self.end", "must differ from start", ".end"),
        )
    )

    name: str = Field(pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)
    """Names the window in decisions."""
    start: Cron
    """When the window opens. Replicas start early enough to be ready by then."""
    end: Cron
    """When it closes."""
    time_zone: Annotated[str, Field(max_length=64), AfterValidator(_zone)] = "UTC"
    """Such as Europe/Berlin. A time that the clocks skip counts as the moment after, and one that they
    repeat counts once."""
    placement: Literal["CPU", "GPU"] | None = None
    """Pins the tier, unless placement.mode does."""
    min_replicas: int | None = Field(None, ge=0, le=1000)
    """The least replicas on the tier that serves, within its maxReplicas. Unset, it is 1 for a window that
    pins a tier, unless routing is None."""
    finish_backlog: bool = False
    """With `routing: None`: add workers so that the queue is empty when the window closes."""

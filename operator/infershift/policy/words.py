"""Numbers, as they appear in a decision's sentence."""

import math


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g}ms"
    if seconds < 119.5:
        return f"{seconds:.3g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{count}{unit}" for count, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if count)


def percent(share: float) -> str:
    """Rounded down, so that a miss never reads as 100%."""
    return (
        f"{math.floor(share * 10_000 + 1e-6) / 100:g}%"
        if share > 0.999
        else f"{math.floor(share * 1000 + 1e-6) / 10:g}%"
    )


def rate(per_second: float) -> str:
    return f"{per_second:.0f} requests/s" if per_second >= 100 else f"{per_second:.2f} requests/s"


def replicas(count: int, tier: str) -> str:
    return f"{count} {tier} replica{'' if count == 1 else 's'}"


def price(per_hour: float) -> str:
    return f"${per_hour:.2f}/h" if per_hour >= 0.1 or per_hour == 0 else f"${per_hour:.2g}/h"

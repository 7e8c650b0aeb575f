from dataclasses import replace
from datetime import UTC, datetime

import pytest

from infershift.api.schedule import Schedule
from infershift.controller.timetable import window_of
from infershift.policy.decision import Reason
from infershift.policy.spec import Window
from tests.metering.test_queues import WORKER, Queue
from tests.policy.support import CPU, GPU, reasons, run, spec_of


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("start", "end", "now", "opens", "closes"),
    [
        ("0 8 * * mon-fri", "0 18 * * mon-fri", "2027-01-04 12:00", "2027-01-04 07:00", "2027-01-04 17:00"),
        ("0 8 * * mon-fri", "0 18 * * mon-fri", "2027-01-08 17:00", "2027-01-11 07:00", "2027-01-11 17:00"),
        ("0 8 * * *", "0 18 * * *", "2027-01-04 07:00", "2027-01-04 07:00", "2027-01-04 17:00"),
        # The night is 7 hours in spring, and 9 in autumn.
        ("0 22 * * *", "0 6 * * *", "2027-03-28 02:00", "2027-03-27 21:00", "2027-03-28 04:00"),
        ("0 22 * * *", "0 6 * * *", "2027-10-31 01:30", "2027-10-30 20:00", "2027-10-31 05:00"),
        # One closes as the next opens; and a window that the clocks skip whole.
        ("0 0 * * mon-fri", "0 0 * * tue-sat", "2027-01-05 12:00", "2027-01-04 23:00", "2027-01-05 23:00"),
        ("0 2 * * *", "0 3 * * *", "2027-03-27 23:00", "2027-03-29 00:00", "2027-03-29 01:00"),
        ("0 2 * * *", "0 3 * * *", "2027-03-28 09:00", "2027-03-29 00:00", "2027-03-29 01:00"),
        # 02:30 is skipped in spring, and comes twice in autumn.
        ("30 2 * * *", "0 6 * * *", "2027-03-27 23:00", "2027-03-28 01:00", "2027-03-28 04:00"),
        ("30 2 * * *", "0 6 * * *", "2027-03-28 01:10", "2027-03-28 01:00", "2027-03-28 04:00"),
        ("30 2 * * *", "0 6 * * *", "2027-10-31 01:10", "2027-10-31 00:30", "2027-10-31 05:00"),
        ("0 22 * * *", "30 2 * * *", "2027-10-31 01:10", "2027-10-31 21:00", "2027-11-01 01:30"),
    ],
)
def test_windows_keep_to_berlins_clocks(start, end, now, opens, closes):
    schedule = Schedule(name="s", start=start, end=end, time_zone="Europe/Berlin", placement="GPU")
    window = window_of(schedule, False, utc(now))
    assert (window.opens_at, window.closes_at, window.min_replicas) == (utc(opens), utc(closes), 1)


@pytest.mark.parametrize(
    ("field", "value"),
    [("start", "61 * * * *"), ("end", "0 0 30 2 *"), ("time_zone", "Berlin"), ("time_zone", "../x")],
)
def test_a_bad_schedule_is_named(field, value):
    with pytest.raises(ValueError, match="is not a"):
        Schedule(**{"name": "s", "start": "0 8 * * *", "end": "0 9 * * *", field: value})


@pytest.mark.parametrize("rate", [0, 0.2], ids=["from zero", "from CPU"])
def test_capacity_is_ready_when_the_window_opens_and_goes_after_it(rate):
    spec = spec_of(idle_after=120, windows=(Window("office", 1500, 2400, "GPU", 2),))
    simulation = run(spec, [(4200, rate)])
    history = simulation.history
    assert max(history.replicas("gpu")[:1000]) == 0 and min(history.replicas("gpu")[1200:2400]) == 2
    assert {decision.placement for decision in history.decisions[1500:2400]} == {"GPU"}
    assert history.replicas("gpu")[-1] == 0
    assert [reason for reason in reasons(simulation) if reason is Reason.SCHEDULE_CLOSED] == [
        Reason.SCHEDULE_CLOSED
    ]


def test_a_minimum_alone_moves_nothing():
    history = run(spec_of(windows=(Window("s", 600, 1200, None, 3),)), [(1500, 0.1)]).history
    assert set(history.replicas("cpu")[540:1200]) == {3} and history.replicas("cpu")[-1] == 1
    assert max(history.replicas("gpu")) == 0


def test_the_mode_outranks_a_schedule():
    spec = spec_of(CPU, replace(GPU, allowed=False), windows=(Window("s", 0, 900, "GPU", 1),))
    assert max(run(spec, [(900, 0.1)]).history.replicas("gpu")) == 0


def test_a_window_that_is_about_to_open_takes_over_in_time_from_one_that_is_open():
    windows = (Window("next", 1800, 3600, "GPU", 1), Window("now", 0, 1800, "CPU", 1))
    for order in (windows, windows[::-1]):
        history = run(spec_of(windows=order), [(2000, 0.1)]).history
        assert history.decisions[1300].placement == "CPU" and history.decisions[1800].placement == "GPU"


@pytest.mark.parametrize("jobs", [100, 1500])
def test_a_backlog_is_finished_by_the_windows_end_and_not_long_before(jobs):
    queue = Queue(WORKER, limit=48 * 3600)
    queue.spec = replace(queue.spec, windows=(Window("night", 600, 3600, finish_backlog=True),))
    queue.depth = jobs
    assert max(queue.run(400).history) == 1
    assert queue.run(1200).depth > 0
    assert queue.run(2000).finished == jobs


def test_a_backlog_that_cpu_cannot_finish_by_then_moves_to_gpu():
    tiers = (replace(CPU, max_replicas=2), replace(GPU, concurrency=1))
    queue = Queue(*tiers, job_seconds={"cpu": 30, "gpu": 2}, limit=48 * 3600)
    queue.spec = replace(queue.spec, windows=(Window("night", 0, 1800, finish_backlog=True),))
    queue.depth = 1000
    assert queue.run(1800).finished == 1000


def test_the_next_window_does_not_take_the_gpus_from_a_backlog():
    queue = Queue(WORKER, replace(GPU, concurrency=1), job_seconds={"cpu": 300, "gpu": 4}, limit=48 * 3600)
    windows = (Window("day", 1800, 9000, "CPU"), Window("night", 0, 1800, "GPU", finish_backlog=True))
    queue.spec, queue.depth = replace(queue.spec, windows=windows), 1700
    assert queue.run(1800).finished == 1700

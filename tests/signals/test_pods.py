import pytest

from infershift.kube.objects import parse_time
from infershift.signals.blockers import Clues, Surroundings, pod_blocker
from infershift.signals.pods import PodCensus, drain_taint, is_doomed

CREATED = "2027-01-01T00:00:00Z"
LATER = parse_time(CREATED) + 60
AROUND = Surroundings({}, {"big": {"cpu": "15900m"}}, (), LATER)


def pod(name="new", gpus=1, cpu="1", status=None, **spec):
    container = {"resources": {"requests": {"cpu": cpu}, "limits": {"nvidia.com/gpu": gpus}}}
    return {
        "metadata": {"name": name, "creationTimestamp": CREATED},
        "spec": {"containers": [container], **spec},
        "status": status or {},
    }


def unschedulable(message):
    return {
        "phase": "Pending",
        "conditions": [{"type": "PodScheduled", "status": "False", "message": message}],
    }


@pytest.mark.parametrize(
    ("changes", "cause", "fits"),
    [
        ({}, "1 Insufficient nvidia.com/gpu.", True),
        ({"cpu": "2"}, "1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated taint(s).", True),
        ({"cpu": "1000"}, "1 Insufficient cpu, 1 Insufficient nvidia.com/gpu.", False),
        ({"cpu": "8"}, "2 Insufficient cpu, 3 Insufficient nvidia.com/gpu.", True),
        ({"cpu": "32"}, "2 Insufficient cpu, 3 Insufficient nvidia.com/gpu.", False),
        ({"gpus": 8}, "1 Insufficient nvidia.com/gpu.", False),
        ({"nodeSelector": {"pool": "other"}}, "1 Insufficient nvidia.com/gpu.", False),
        ({}, "3 node(s) had untolerated taint(s).", False),
    ],
)
def test_only_a_pod_that_would_fit_may_take_an_old_ones_place(changes, cause, fits):
    blocker = pod_blocker(
        pod(status=unschedulable(f"0/3 nodes are available: {cause}"), **changes),
        [pod("old", nodeName="big")],
        Clues(),
        900,
        AROUND,
    )
    assert (blocker.reason, blocker.fits_in_place) == ("Unschedulable", fits)


def test_a_pod_that_never_becomes_ready_stops_counting_as_coming():
    assert pod_blocker(pod(), [], Clues(), 900, AROUND) is None
    assert pod_blocker(pod(), [], Clues(), 30, AROUND).reason == "StartTimedOut"


def test_karpenters_taint_dooms_a_pod_unless_it_tolerates_it():
    draining = {"node": drain_taint({"spec": {"taints": [{"key": "karpenter.sh/disrupted"}]}})}
    assert is_doomed(pod(nodeName="node", tolerations=[{"key": "other", "operator": "Exists"}]), draining)
    assert not is_doomed(pod(nodeName="node", tolerations=[{"operator": "Exists"}]), draining)
    assert not is_doomed(pod(nodeName="elsewhere"), draining)


def test_a_start_is_timed_and_a_flap_is_not():
    ready = pod(
        status={
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2027-01-01T00:00:42Z"}]
        }
    )
    census = PodCensus()
    seen = [
        census.take(None, [state], Clues(), 900, AROUND).start_seconds
        for state in (pod(), ready, pod(), ready)
    ]
    assert seen == [None, 42, None, None]

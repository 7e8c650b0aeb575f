"""Keeps what is known about each target up to date."""

from infershift.policy.diagnosis import gateway_is_saturated
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec
from infershift.policy.speed import fit_speed

# A first request often pays for warming up, so one is only believed if the next would be long in coming.
_LEAST_SAMPLES = 3
_LONG_REQUEST_SECONDS = 10.0
_SAMPLES_TO_REPLACE = 16
_SAMPLES_TO_COMPARE = 32
# A start on a warm node must not make us forget how long a cold one takes.
_START_MEMORY = 0.8
_STALE_SECONDS = 24 * 3600.0
_LIGHTER = 0.6


def learn(situation: Situation) -> None:
    for target in situation.spec.targets.values():
        _learn_speed(situation, target)
        if (seconds := situation.replicas(target).start_seconds) is not None:
            known = situation.learned(target).start_seconds or 0.0
            situation.remember(target, start_seconds=round(max(1.0, seconds, _START_MEMORY * known), 1))
    if situation.cpu and situation.gpu and situation.stored.home == situation.gpu.name:
        _expire_cpu_speed(situation, situation.cpu, situation.gpu)


def _learn_speed(situation: Situation, target: TargetSpec) -> None:
    samples = situation.traffic.samples.get(target.name) if situation.traffic else None
    # A saturated gateway makes every replica look slow.
    if not samples or (situation.traffic and gateway_is_saturated(situation.traffic)):
        return
    known = situation.learned(target).speed
    if known and len(samples) < min(known.samples, _SAMPLES_TO_REPLACE):
        return
    if len(samples) >= _LEAST_SAMPLES or samples[0].latency - samples[0].wait >= _LONG_REQUEST_SECONDS:
        speed = fit_speed(samples, situation.spec.limits, known)
        situation.remember(target, speed=speed, measured_at=round(situation.now), gpu_seconds_then=None)


def _expire_cpu_speed(situation: Situation, cpu: TargetSpec, gpu: TargetSpec) -> None:
    """CPU is not measured while GPU serves, so an old verdict on it could otherwise stand for ever."""
    learned, gpu_speed = situation.learned(cpu), situation.learned(gpu).speed
    if (
        learned.speed is None
        or gpu_speed is None
        or gpu_speed.samples < _SAMPLES_TO_COMPARE
        or situation.move
    ):
        return
    if learned.gpu_seconds_then is None:
        if not situation.scale(gpu).catching_up:
            situation.remember(cpu, gpu_seconds_then=gpu_speed.alone)
        return
    lighter = gpu_speed.alone < _LIGHTER * learned.gpu_seconds_then
    stale = situation.now - learned.measured_at > _STALE_SECONDS
    if stale or (lighter and situation.lasted("requests are lighter") >= situation.spec.demote_after):
        situation.remember(cpu, speed=None, gpu_seconds_then=None, failed_at_rate=None)

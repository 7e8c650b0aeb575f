"""Which gateway owns the queue: the oldest that is ready, reachable and not terminating.

An owner asks the others what they still have in flight, so that a change of owner does not put more on
a replica than its concurrency allows.
"""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from infershift import names
from infershift.gateway.queue import Queue
from infershift.gateway.workers import Workers
from infershift.kube.objects import Object, address_of, is_ready, name_of
from infershift.web import origin

_ASK_TIMEOUT = aiohttp.ClientTimeout(total=1)
_ASK_SECONDS_WHILE_BUSY = 0.05
_ASK_SECONDS = 2.0


@dataclass
class Peer:
    name: str
    created: str
    address: str
    ready: bool
    unreachable: bool = False

    @property
    def origin(self) -> str:
        return origin(self.address, names.GATEWAY_PEER_PORT)


class Peers:
    def __init__(self, own_name: str, queue: Queue, workers: Workers, session: aiohttp.ClientSession) -> None:
        # None when this gateway owns the queue.
        self.owner: Peer | None = None
        self.leaving = False
        self._own_name = own_name
        self._queue = queue
        self._workers = workers
        self._session = session
        self._peers: dict[str, Peer] = {}
        self._took_over = asyncio.Event()

    @property
    def unreachable(self) -> list[str]:
        return [peer.name for peer in self._peers.values() if peer.ready and peer.unreachable]

    def on_pod(self, pod: Object, exists: bool) -> None:
        name = name_of(pod)
        if exists and address_of(pod):
            self._peers[name] = Peer(
                name, pod["metadata"]["creationTimestamp"], address_of(pod), is_ready(pod)
            )
        else:
            self._peers.pop(name, None)
        self._elect()

    def set_unreachable(self, peer: Peer, unreachable: bool = True) -> None:
        peer.unreachable = unreachable
        self._elect()

    def leave(self) -> None:
        self.leaving = True
        self._elect()

    async def follow_inherited_work(self) -> None:
        while True:
            self._took_over.clear()
            busy: Counter[str] = Counter()
            others = [peer for peer in self._peers.values() if peer.name != self._own_name]
            asked = [peer for peer in others if self.owner is None or peer.unreachable]
            for answer in await asyncio.gather(*map(self._ask, asked)):
                busy.update(answer)
            for replica in self._workers.by_replica:
                replica.inherited = busy[replica.name]
            self._queue.paused = self._took_over.is_set()
            self._queue.advance()
            with suppress(TimeoutError):
                async with asyncio.timeout(_ASK_SECONDS_WHILE_BUSY if busy else _ASK_SECONDS):
                    await self._took_over.wait()

    async def _ask(self, peer: Peer) -> dict[str, int]:
        url = f"{origin(peer.address, names.GATEWAY_ADMIN_PORT)}/busy"
        try:
            async with self._session.get(url, timeout=_ASK_TIMEOUT, raise_for_status=True) as response:
                busy = dict(await response.json())
        except (aiohttp.ClientError, TimeoutError, ValueError):
            return {}
        if peer.unreachable:
            self.set_unreachable(peer, False)
        return busy

    def _elect(self) -> None:
        eligible = [
            peer
            for peer in self._peers.values()
            if peer.ready and not peer.unreachable and not (self.leaving and peer.name == self._own_name)
        ]
        oldest = min(eligible, key=lambda peer: (peer.created, peer.name), default=None)
        was_owner = self.owner is None
        self.owner = None if oldest is None or oldest.name == self._own_name else oldest
        if was_owner and self.owner:
            self._queue.hand_over()
        elif not was_owner and self.owner is None:
            self._queue.paused = True
            self._took_over.set()

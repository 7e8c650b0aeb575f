from infershift.controller.status import observed
from infershift.routing.dispatcher import Dispatcher, Replica, Ticket
from infershift.routing.ledger import Ending, Ledger
from infershift.routing.table import Limits, Route, RoutingTable
from infershift.signals.window import Window
from tests.policy.support import spec_of


def test_each_lane_has_its_own_goodput_in_the_status():
    dispatcher, window = Dispatcher(), Window()
    dispatcher.table = RoutingTable(1, (Route("cpu", 99, 1),), Limits(latency=10), patient_limit=15)
    dispatcher.add_replica(Replica("one", "cpu"))
    ledger = Ledger(dispatcher, "gateway", 0)
    window.update({"gateway": ledger.snapshot(0)}, ["cpu"], 0)
    for patient, seconds in [(False, 12)] * 20 + [(True, 14)] * 3 + [(True, 20)]:
        dispatcher.offer(ticket := Ticket(None, 0, patient=patient, upstream=11), 0)
        dispatcher.dispatch(0)
        dispatcher.release(ticket, seconds)
        ledger.settle(ticket, Ending.ANSWERED, seconds)
    dispatcher.offer(Ticket(None, 20, patient=True), 20)
    status = observed(spec_of(), window.update({"gateway": ledger.snapshot(20)}, ["cpu"], 20), 20)
    assert (status.goodput, status.p95, status.queue_depth) == ("0%", "12s", 0)
    assert (status.patient_goodput, status.patient_queue_depth) == ("75%", 1)
    assert status.bottleneck == "Orchestration"

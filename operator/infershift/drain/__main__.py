"""`python -m infershift.drain JSON`, where the JSON holds the fields of `ModelServer`."""

import json
import signal
import socket
import sys

from infershift.drain.direct import ModelServer
from infershift.drain.sidecar import DrainServer
from infershift.names import DRAIN_PORT

# As process 1 it would otherwise ignore the signal, and keep the pod for its whole grace period.
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
both = socket.has_dualstack_ipv6()
family = socket.AF_INET6 if both else socket.AF_INET
listener = socket.create_server(("", DRAIN_PORT), family=family, dualstack_ipv6=both)
DrainServer(listener, ModelServer(**json.loads(sys.argv[1]))).serve_forever(60)

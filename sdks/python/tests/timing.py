"""For `scripts/bench breadth`: prints how long each kind of call takes."""

import os
import sys
from timeit import timeit

from tidings import Tidings

tidings = Tidings(os.environ["TIDINGS_URL"], os.environ["TIDINGS_KEY"])
length = int(sys.argv[1])
request = {"to": "u2", "template": "order-shipped", "data": {"order": "1"}}
calls = {
    "call": lambda: tidings.call("GET", "/v1/settings"),
    "send": lambda: tidings.send(request),
    "send_batch": lambda: tidings.send_batch([request] * length),
    "list": lambda: list(tidings.items("/v1/suppressions")),
}
for name, call in calls.items():
    print(f"{name}\t{timeit(call, number=1)}")

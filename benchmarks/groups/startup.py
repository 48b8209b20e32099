"""The import and the first use of a class, in a bare interpreter."""

import os
from collections.abc import Iterator

from benchmarks.comparison import Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.measure import measure_script

# The first run leaves bytecode for the others, whatever the environment says.
PROLOGUE = """
import sys
sys.dont_write_bytecode = False
"""
TFMSG = """
with clock:
    import tfmsg
    data = tfmsg.XSpace(hostnames=["host"]).to_bytes()
clock.report(data.hex())
"""
UPB = """
sys.path.append({folder!r})
with clock:
    import xplane_pb2
    data = xplane_pb2.XSpace(hostnames=["host"]).SerializeToString()
from google.protobuf.internal import api_implementation
assert api_implementation.Type() == "upb"
clock.report(data.hex())
"""


def rows(inputs: Inputs) -> Iterator[Row]:
    generated = UPB.format(folder=os.path.dirname(inputs.xplane_pb2()))
    ours, peer = (measure_script(PROLOGUE + script, runs=15) for script in (TFMSG, generated))
    yield compare("import, and first use of a class", ours, "upb, `xplane_pb2`", peer, faster(2))

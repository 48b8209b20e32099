"""CodeLocation says where an op of a graph was made, as the ids of stack frames.

Usage: python locate_op.py DUMP_FOLDER OP_TYPE
"""

import sys
from pathlib import Path

import tfmsg
from tfmsg import CodeLocation
from tfmsg.protos.tensorflow import DebugEvent


def main(folder: str, op_type: str) -> None:
    dump = tfmsg.open_debug_dump(folder)
    for worker in dump.workers:
        for event in tfmsg.read_records(Path(folder, f"{worker}.graphs"), DebugEvent):
            op = event.graph_op_creation
            if op.op_type == op_type:
                location: CodeLocation = op.code_location
                print(f"{op.op_name} in {op.graph_name}, made on {location.host_name}:")
                print(*dump.stack(location).format(), sep="")


if __name__ == "__main__":
    main(*sys.argv[1:])

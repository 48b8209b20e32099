"""CriticalSectionExecutionDef records that an op runs inside a critical section.

TensorFlow no longer writes it. This puts one into a meta graph's collection and reads it back.

Usage: python record_critical_section.py IN.meta OP_NAME OUT.meta
"""

import sys

from tfmsg import CriticalSectionExecutionDef
from tfmsg.protos.tensorflow import CollectionDef, MetaGraphDef

COLLECTION = "critical_section_executions"


def main(source: str, op_name: str, target: str) -> None:
    meta_graph = MetaGraphDef.read(source)
    if all(node.name != op_name for node in meta_graph.graph_def.node):
        sys.exit(f"The graph has no op called {op_name}")
    execution = (
        CriticalSectionExecutionDef.new_builder()
        .set_execute_in_critical_section_name(op_name)
        .set_exclusive_resource_access(True)
        .build()
    )
    # A collection of messages holds each one as bytes.
    collection = meta_graph.collection_def.get(COLLECTION, CollectionDef()).to_builder()
    collection.get_bytes_list_builder().add_value(execution.to_bytes())
    meta_graph.to_builder().put_collection_def(COLLECTION, collection.build()).build().write(target)

    for data in MetaGraphDef.read(target).collection_def[COLLECTION].bytes_list.value:
        print(CriticalSectionExecutionDef.parse(data).to_text(), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])

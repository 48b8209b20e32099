"""Google's protobuf runtime over the project's schema, and the public files that tests read."""

from functools import cache
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

ROOT = Path(__file__).parent.parent
CORPUS = ROOT.parent / "shared" / "corpus"


@cache
def pool():
    schema = descriptor_pb2.FileDescriptorSet.FromString((ROOT / "proto/schema.binpb").read_bytes())
    result = descriptor_pool.DescriptorPool()
    for file in schema.file:
        result.Add(file)
    return result


def google_class(full_name):
    return message_factory.GetMessageClass(pool().FindMessageTypeByName(full_name))


def corpus(pattern):
    """Parameters for the public files that match, or one that skips where they are absent."""
    found = [
        pytest.param(path, id=str(path.relative_to(CORPUS)))
        for path in sorted(CORPUS.glob(pattern))
    ]
    return found or [pytest.param(None, marks=pytest.mark.skip(reason="no public corpus"))]

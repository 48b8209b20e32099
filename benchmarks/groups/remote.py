"""Traces behind a web server and S3 that take 50 ms over each request."""

import os
import tempfile
from collections.abc import Iterator

from benchmarks import stores
from benchmarks.clock import Clock
from benchmarks.comparison import Row, Target, compare, within
from benchmarks.groups.top import COLUMNS, Top
from benchmarks.inputs import Inputs
from benchmarks.measure import in_turns

STORES = {"http": "HTTP", "s3": "S3"}
SMALL_PLANE = "/device:TPU:1"


def rows(inputs: Inputs) -> Iterator[Row]:
    large, tpu = inputs.tenfold_trace(), inputs.shapes().get("TPU")
    for protocol, title in STORES.items():
        with stores.serving(protocol, large) as (url, options, _):
            # moto reads the whole object for each request, so its runs are long.
            runs = 5 if protocol == "http" else 1
            ours, peer = in_turns((in_place, url, options), (after_get, url, options), runs=runs)
        yield compare(f"{title}: `top()` of 0.9 GB", ours, "`get`, then `top()`", peer, within(1.5))
        if tpu:
            yield _small_plane(protocol, tpu)


def _small_plane(protocol: str, path: str) -> Row:
    with stores.serving(protocol, path) as (url, options, sent_bytes):
        [ours] = in_turns((in_place, url, options, SMALL_PLANE), runs=3)
        share = sent_bytes.value / 3 / os.path.getsize(path)
        [peer] = in_turns((after_get, url, options, SMALL_PLANE), runs=3)
    target = Target(f"fetches {share:.1%}, under a tenth", lambda *_: share < 0.1)
    job = f"{STORES[protocol]}: `top()` of one TPU's plane"
    return compare(job, ours, "`get`, then `top()`", peer, target)


def in_place(clock: Clock, url: str, options: dict[str, str], plane: str | None = None) -> Top:
    import fsspec

    from tfmsg import open_trace

    fsspec.url_to_fs(url, **options)  # It imports the store's package.
    with clock:
        top = open_trace(url, storage_options=options).top(plane=plane).to_pylist()
    return {row["name"]: [row[column] for column in COLUMNS] for row in top}


def after_get(clock: Clock, url: str, options: dict[str, str], plane: str | None = None) -> Top:
    import fsspec

    from tfmsg import open_trace

    filesystem, path = fsspec.url_to_fs(url, **options)
    with tempfile.TemporaryDirectory() as scratch, clock:
        filesystem.get_file(path, copy := os.path.join(scratch, "trace.xplane.pb"))
        top = open_trace(copy).top(plane=plane).to_pylist()
    return {row["name"]: [row[column] for column in COLUMNS] for row in top}

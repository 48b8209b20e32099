"""The docs' DataSource, on PySpark in local mode."""

import pickle
import re
import subprocess
import sys

import pytest

import tfmsg
from oracle import ROOT
from records.framed import example, frames

from ..trace.spaces import EPOCH_NS, event, line, space_of

pytestmark = pytest.mark.heavy

BEFORE = """
from pyspark.sql import SparkSession

settings = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
}
SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
"""
AFTER = """
import pickle

found = [
    (frame.rdd.getNumPartitions(), [row.asDict() for row in frame.collect()])
    for frame in (examples, events)
]
with open("found.pickle", "wb") as file:
    pickle.dump(found, file)
spark.stop()
"""


def test_spark_gives_the_rows_of_a_local_read(tmp_path, monkeypatch):
    rows = [{"label": 2**62 + n, "title": f"é{n}", "tokens": [n, 1]} for n in range(500)]
    records = [
        example(label=[r["label"]], title=[r["title"].encode()], tokens=r["tokens"]) for r in rows
    ]
    (tmp_path / "train-0").write_bytes(frames(records))
    (tmp_path / "train-1").write_bytes(frames([example(label=[7])]))
    rows.append({"label": 7, "title": None, "tokens": None})
    (fleet := tmp_path / "fleet").mkdir()
    for host, start_ns in (("a", EPOCH_NS + 5), ("b", EPOCH_NS)):
        events = line(event("step", 0, 1000), event("add", 100, 200, hlo_op=2**63 + 1))
        space = space_of(events, start_time_ns=start_ns)
        (fleet / f"{host}.xplane.pb").write_bytes(space.SerializeToString())
    local = tfmsg.open_trace(fleet).events(stats=["hlo_op"], nesting=True).to_pylist()

    page = (ROOT / "docs/partitions.md").read_text(encoding="utf-8")
    [block] = re.findall(r"```python no-run\n(.*?)```", page, re.DOTALL)
    script = BEFORE + block.replace("/data/", f"{tmp_path.as_posix()}/") + AFTER
    (tmp_path / "job.py").write_text(script, encoding="utf-8")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    done = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    examples, events = pickle.loads((tmp_path / "found.pickle").read_bytes())
    assert examples == (8, rows)
    assert events == (2, local)
    assert [row["start_ps"] for row in local] == [5000, 5100, 0, 100]

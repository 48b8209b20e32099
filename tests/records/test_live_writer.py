"""`RecordWriter(atomic=False)`: a file that is read while it grows, and outlives its writer."""

import subprocess
import sys
import zlib

import pytest

import tfmsg
from records.framed import frames, scalar_event


def test_a_log_is_read_while_it_grows(tmp_path):
    path = tmp_path / "events.out.tfevents.1"
    path.write_bytes(b"an older log")
    with tfmsg.RecordWriter(path, atomic=False) as writer:
        assert path.read_bytes() == b""
        for step in range(3):
            writer.write(scalar_event("loss", step, 1.0).SerializeToString())
            writer.flush()
            steps = [row["step"] for row in tfmsg.read_scalars(tmp_path).to_pylist()]
            assert steps == list(range(step + 1))
    with pytest.raises(ValueError, match="closed"):
        writer.flush()


def test_the_file_grows_by_whole_records_without_a_flush(tmp_path):
    with tfmsg.RecordWriter(tmp_path / "x", atomic=False) as writer:
        sizes = set()
        for _ in range(3000):
            writer.write(bytes(985))
            sizes.add((tmp_path / "x").stat().st_size)
    assert len(sizes) > 2 and all(size % 1001 == 0 for size in sizes)


@pytest.mark.parametrize("name", ["x", "x.gz", "x.zlib"])
def test_a_killed_writer_keeps_what_it_flushed(tmp_path, name):
    script = """
import sys, tfmsg
writer = tfmsg.RecordWriter(sys.argv[1], atomic=False)
for index in range(1000):
    writer.write(b"%d" % index)
writer.flush()
writer.write(b"late")
print(flush=True)
sys.stdin.read()
"""
    command = [sys.executable, "-c", script, tmp_path / name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.kill()
    records, data = [b"%d" % index for index in range(1000)], (tmp_path / name).read_bytes()
    assert (data if name == "x" else zlib.decompressobj(47).decompress(data)) == frames(records)
    if name != "x":  # The compressed stream has no end.
        with pytest.warns(tfmsg.DataLossWarning):
            assert list(tfmsg.read_records(tmp_path / name, on_error="skip")) == records


@pytest.mark.parametrize("opening", ["with made as writer:", "if writer := made:"])
def test_an_error_keeps_all_that_was_written(tmp_path, opening):
    script = f"""
import tfmsg
made = tfmsg.RecordWriter("x.gz", atomic=False)
{opening}
    writer.write(b"one")
    raise KeyError
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stderr.strip().endswith(b"KeyError")
    assert zlib.decompress((tmp_path / "x.gz").read_bytes(), 31) == frames([b"one"])


def test_what_cannot_be_live_is_refused_and_empties_no_file(tmp_path):
    with tfmsg.RecordWriter(tmp_path / "x") as writer:
        writer.write(b"one")
        with pytest.raises(ValueError, match="atomic=False"):
            writer.flush()
    with pytest.raises(ValueError, match="snappy"):
        tfmsg.RecordWriter(tmp_path / "x", "snappy", atomic=False)
    with pytest.raises(ValueError, match="local"):
        tfmsg.RecordWriter("memory://x", atomic=False)
    (tmp_path / "x").chmod(0o444)
    with pytest.raises(PermissionError):
        tfmsg.RecordWriter(tmp_path / "x", atomic=False)
    assert (tmp_path / "x").read_bytes() == frames([b"one"])

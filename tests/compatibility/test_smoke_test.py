"""The script that checks each release's wheels passes here, and expects the right values."""

import runpy
import subprocess
import sys

from oracle import ROOT, google_class

SCRIPT = ROOT / "scripts" / "smoke_test.py"


def test_the_smoke_test_passes(tmp_path):
    done = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert f"Ran {SCRIPT.read_text('utf-8').count('def test_')} tests" in done.stderr


def test_it_expects_what_googles_runtime_reads_in_the_sample():
    script = runpy.run_path(str(SCRIPT))
    space = google_class("tensorflow.profiler.XSpace").FromString(script["SAMPLE"].read_bytes())
    events = [
        (plane.event_metadata[event.metadata_id].name, event.duration_ps)
        for plane in space.planes
        for line in plane.lines
        for event in line.events
    ]
    assert len(events) == script["EVENT_COUNT"]
    assert [duration_ps for name, duration_ps in events if name == "train"] == script["TRAIN_PS"]

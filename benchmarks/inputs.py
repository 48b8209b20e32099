"""The input files. Each is made when a group first asks for it, and kept."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.making import allocations, crowds, extremes, generated_module, graph, tangles, tpu
from benchmarks.measure import ROOT


class Inputs:
    def __init__(self, folder: Path, tpu_source: Path) -> None:
        self.tpu_source = tpu_source
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)

    def trace(self) -> str:
        """A JAX recording of about 90 MB and 1.6 M events."""
        command = [sys.executable, "-m", "benchmarks.making.recording"]
        return self._file(
            "big.xplane.pb", lambda out: subprocess.run([*command, out], cwd=ROOT, check=True)
        )

    def shapes(self) -> dict[str, str]:
        """That recording, and the public TPU trace grown to its size if that is at hand."""
        cpu = Path(self.trace())
        if not self.tpu_source.exists():
            print(f"Leaving out the TPU trace: no {self.tpu_source}", file=sys.stderr)
            return {"CPU": str(cpu)}
        size_bytes = cpu.stat().st_size
        grown = self._file("tpu.xplane.pb", lambda out: tpu.grow(self.tpu_source, out, size_bytes))
        return {"CPU": str(cpu), "TPU": grown}

    def repeated(self, source: Path, size_bytes: int) -> str:
        """A public trace, grown to about this size."""
        name = f"{size_bytes}_{source.name}"
        return self._file(name, lambda out: tpu.grow(source, out, size_bytes))

    def allocations(self, count: int) -> str:
        name = f"allocations_{count}.xplane.pb"
        return self._file(name, lambda out: allocations.write(out, count))

    def extreme(self, shape: str, count: int) -> str:
        name = f"{shape}_{count}.xplane.pb"
        return self._file(name, lambda out: extremes.write(out, shape, count))

    def crowd(self, shape: str, count: int) -> str:
        return self._file(f"crowd_{shape}_{count}", lambda out: crowds.write(out, shape, count))

    def tangle(self, shape: str, count: int) -> str:
        name = f"{shape}_{count}.xplane.pb"
        return self._file(name, lambda out: tangles.write(out, shape, count))

    def tenfold_trace(self) -> str:
        return self._repeated("tenfold.xplane.pb", 10)

    def grown_trace(self) -> tuple[str, int]:
        """The JAX recording repeated past 4 GiB, and the number of copies in it."""
        copies = 4 * 2**30 // Path(self.trace()).stat().st_size + 1
        return self._repeated("grown.xplane.pb", copies), copies

    def _repeated(self, name: str, copies: int) -> str:
        from benchmarks.making import growing  # Not at the top: jobs would pay for NumPy.

        source, grown = Path(self.trace()), self.folder / name
        if grown.exists() and grown.stat().st_mtime < source.stat().st_mtime:
            grown.unlink()
        return self._file(name, lambda out: growing.grow(source, out, copies))

    def graph(self, suffix: str) -> str:
        """A GraphDef of 2 MB as `.pb`, or the same as `.pbtxt` or `.json`."""
        return self._file(f"graph{suffix}", lambda out: out.write_bytes(graph.encoded(suffix)))

    def examples(self, copies: int = 1) -> str:
        """200,000 Examples of 20 features, as many times over."""
        if copies == 1:
            return self._records("examples", "examples.tfrecord")
        return self._joined(f"examples_x{copies}.tfrecord", self.examples(), copies)

    def training(self, kind: str, copies: int = 1) -> str:
        """200,000 `small` Examples or 4,000 `images`, or the small ones as an `array_record`."""
        if copies > 1:
            return self._joined(f"training_{kind}_x{copies}", self.training(kind), copies)
        command = [sys.executable, "-m", "benchmarks.making.training", kind]
        source = [self.training("small")] if kind == "array_record" else []
        return self._file(
            f"training_{kind}",
            lambda out: subprocess.run([*command, out, *source], cwd=ROOT, check=True),
        )

    def _joined(self, name: str, source: str, copies: int) -> str:
        def join(out: Path) -> None:
            with out.open("wb") as file:
                file.writelines([Path(source).read_bytes()] * copies)

        return self._file(name, join)

    def event_log(self) -> str:
        """500,000 scalars of ten tags."""
        return self._records("scalars", "events.out.tfevents.0")

    def _records(self, kind: str, name: str) -> str:
        command = [sys.executable, "-m", "benchmarks.making.records", kind]
        return self._file(name, lambda out: subprocess.run([*command, out], cwd=ROOT, check=True))

    def xplane_pb2(self) -> str:
        return self._file("xplane_pb2.py", lambda out: out.write_text(generated_module.source()))

    def _file(self, name: str, make: Callable[[Path], object]) -> str:
        path = self.folder / name
        if not path.exists():
            print(f"Making {path}", file=sys.stderr)
            partial = path.with_name(f"{name}.partial")
            make(partial)
            partial.replace(path)
        return str(path)

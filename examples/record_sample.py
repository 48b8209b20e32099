"""Record sample.xplane.pb: five steps of a small JAX training loop on the CPU.

Needs `jax` and `tfmsg`. Run it as `python examples/record_sample.py [OUTPUT]`.
"""

import os
import sys
import tempfile
from pathlib import Path

# JAX probes cloud metadata for accelerators unless told not to.
os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1", NO_GCE_CHECK="true")

import jax
import jax.numpy as jnp
import numpy as np

from tfmsg import XSpace
from tfmsg.protos.xla import HloProto

STEPS = 5
BATCH, INPUTS, HIDDEN, CLASSES = 512, 128, 256, 10

Weights = tuple[jax.Array, jax.Array]


def loss(weights: Weights, images: jax.Array, labels: jax.Array) -> jax.Array:
    logits = jnp.tanh(images @ weights[0]) @ weights[1]
    return -jnp.mean(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, CLASSES))


@jax.jit
def train_step(weights: Weights, images: jax.Array, labels: jax.Array) -> Weights:
    slopes = jax.grad(loss)(weights, images, labels)
    return weights[0] - 0.1 * slopes[0], weights[1] - 0.1 * slopes[1]


def record(log_directory: str) -> None:
    random = np.random.default_rng(0)

    def load_batch() -> tuple[jax.Array, jax.Array]:
        images = random.standard_normal((BATCH, INPUTS), np.float32)
        return jax.device_put((images, random.integers(CLASSES, size=BATCH, dtype=np.int32)))

    shapes = [(INPUTS, HIDDEN), (HIDDEN, CLASSES)]
    weights = jax.device_put(tuple(random.random(shape, np.float32) / 10 for shape in shapes))
    jax.block_until_ready(train_step(weights, *load_batch()))  # Compile before recording.

    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(log_directory, profiler_options=options):
        for step in range(STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                with jax.profiler.TraceAnnotation("load_batch", rows=BATCH):
                    batch = load_batch()
                weights = jax.block_until_ready(train_step(weights, *batch))


def without_folders(hlo_bytes: bytes) -> bytes:
    """A compiled module lists the source files of its ops by their full paths."""
    hlo = HloProto.parse(hlo_bytes).to_builder()
    frames = hlo.get_hlo_module_builder().get_stack_frame_index_builder()
    for index, path in enumerate(list(frames.get_file_names_list())):
        frames.set_file_names(index, os.path.basename(path))
    return hlo.build().to_bytes()


def anonymous(space: XSpace) -> XSpace:
    builder = space.to_builder().clear_hostnames().add_hostnames("sample")
    for plane in builder.get_planes_builder_list():
        if plane.name == "/host:metadata":
            for key in list(plane.event_metadata):
                for stat in plane.put_event_metadata_builder_if_absent(
                    key
                ).get_stats_builder_list():
                    if stat.has_bytes_value():
                        stat.set_bytes_value(without_folders(stat.bytes_value))
    return builder.build()


def main() -> None:
    output = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("sample.xplane.pb")
    with tempfile.TemporaryDirectory() as log_directory:
        record(log_directory)
        [recorded] = Path(log_directory).glob("plugins/profile/*/*.xplane.pb")
        anonymous(XSpace.read(recorded)).write(output)


if __name__ == "__main__":
    main()

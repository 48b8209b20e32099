"""Records training loops with known problems. Run as a script, with a group and a folder.

Writes `<case>.xplane.pb`, and `<case>.json` with what the script's own clock measured. Delays are
multiples of the measured time of a step, so that they also stand out on a busy machine.
"""

import itertools
import json
import os
import queue
import statistics
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

STEPS, BATCH, WIDTH, LAYERS = 12, 256, 384, 4
FIRST_STEP, ODD_STEP = 1000, 1007


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def usual_seconds(work):
    work()
    return statistics.median(seconds_of(work) for _ in range(5))


def waited_for_a_core_ps():
    """How long Linux has kept this thread ready but not running."""
    figures = Path("/proc/thread-self/schedstat")
    return 1000 * int(figures.read_text().split()[1]) if figures.exists() else 0


def record(folder, profile, case, loop, steps=STEPS):
    """`loop` takes the steps' numbers, and returns once their work is done."""
    with tempfile.TemporaryDirectory(dir=folder) as logs:
        with profile(logs):
            before_ps = waited_for_a_core_ps()
            wall = seconds_of(lambda: loop(range(FIRST_STEP, FIRST_STEP + steps)))
            waited_ps = waited_for_a_core_ps() - before_ps
        [recorded] = Path(logs).rglob("*.xplane.pb")
        recorded.replace(folder / f"{case}.xplane.pb")
    clock = {"wall_ps": wall * 1e12, "waited_ps": waited_ps, "steps": steps}
    (folder / f"{case}.json").write_text(json.dumps(clock))


def load_batch(rows, seconds):
    time.sleep(seconds)
    return rows


def augment(rows, seconds):
    """Computes, in NumPy and in Python, and never sleeps."""
    import numpy as np

    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        rows = np.sort(np.roll(rows, 1, axis=0), axis=1)
    return rows


def read_batches(rows, seconds):
    while True:
        time.sleep(seconds)
        yield rows


def prefetched(batches, count):
    ready = queue.Queue(2)

    def fill():
        for batch in itertools.islice(batches, count):
            ready.put(batch)

    threading.Thread(target=fill).start()
    for _ in range(count):
        yield ready.get()


def save_checkpoint(seconds):
    time.sleep(seconds)


def log_metrics(loss):
    return f"loss {loss.item():.3f}"


def read_loss(loss):
    import numpy as np

    return np.asarray(loss)


def evaluate(step, *arguments):
    return statistics.mean([float(step(*arguments)[1]) for _ in range(30)])


def mix(x, weights, rounds):
    import jax.numpy as jnp

    for _ in range(rounds):
        x = jnp.tanh(x @ weights.T)
    return x


def _jax_step(rounds=0):
    import jax
    import jax.numpy as jnp

    def loss_of(layers, x):
        with jax.named_scope("model"):
            for index, weights in enumerate(layers):
                with jax.named_scope(f"layer{index}"):
                    with jax.named_scope("dense"):
                        x = jnp.tanh(x @ weights)
                    x = mix(x, weights, rounds * (index == 2))
        with jax.named_scope("loss"):
            return jnp.mean(x**2)

    @jax.jit
    def train_step(layers, x):
        loss, gradients = jax.value_and_grad(loss_of)(layers, x)
        with jax.named_scope("optimizer"):
            return [w - 1e-3 * g for w, g in zip(layers, gradients, strict=True)], loss

    return train_step


def _jax(folder):
    import jax
    import jax.numpy as jnp
    import numpy as np

    random = np.random.default_rng(0)
    rows = random.normal(size=(BATCH, WIDTH)).astype("float32")
    shape = LAYERS, WIDTH, WIDTH
    start = list(map(jax.device_put, (random.normal(size=shape) / WIDTH**0.5).astype("float32")))
    plain = _jax_step()
    alone = usual_seconds(lambda: jax.block_until_ready(plain(start, rows)))

    def train(case, load=lambda n: rows, after=lambda n, loss: None, step=plain, **options):
        def loop(numbers):
            layers = start
            for number in numbers:
                with jax.profiler.StepTraceAnnotation("train", step_num=number):
                    layers, loss = step(layers, load(number))
                    after(number, loss)
            jax.block_until_ready(layers)

        jax.block_until_ready(step(start, rows))
        record(folder, partial(jax.profiler.trace, **options), case, loop)

    def drawn_from(batches):
        return lambda n: next(batches)

    train("healthy")
    train("sleeping_loader", lambda n: load_batch(rows, 6 * alone))
    train("computing_loader", lambda n: augment(rows, 8 * alone))
    train("generator", drawn_from(read_batches(rows, 6 * alone)))
    train("slow_prefetch", drawn_from(prefetched(read_batches(rows, 6 * alone), STEPS)))
    train("fast_prefetch", drawn_from(prefetched(read_batches(rows, alone / 20), STEPS)))
    train("odd_batch", lambda n: rows[: BATCH - 56 * (n == ODD_STEP)])
    train("item", after=lambda n, loss: log_metrics(loss))
    train("asarray", after=lambda n, loss: read_loss(loss))
    train("rare_logging", after=lambda n, loss: n % 4 == 3 and log_metrics(loss))
    train("evaluation", after=lambda n, loss: n == ODD_STEP and evaluate(plain, start, rows))
    train("checkpoint", after=lambda n, loss: n == ODD_STEP and save_checkpoint(50 * alone))
    train("slow_layer", step=_jax_step(rounds=6))
    untraced = jax.profiler.ProfileOptions()
    untraced.python_tracer_level = 0
    train("tracer_off", lambda n: load_batch(rows, 6 * alone), profiler_options=untraced)

    def forward(x, weights, rounds):
        for _ in range(rounds):
            x = jnp.tanh(x @ weights) * 0.5 + x
        return x

    small = jnp.ones((8, 16)), jnp.eye(16)
    train("eager", step=lambda layers, x: (forward(*small, 40), None))
    train("few_eager", step=lambda layers, x: (forward(*small, 6), None))

    def unmarked(numbers):
        for _ in numbers:
            result = plain(start, load_batch(rows, 6 * alone))
        jax.block_until_ready(result)

    record(folder, jax.profiler.trace, "no_steps", unmarked)


def _collectives(folder):
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    import jax
    import numpy as np
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    mesh, split = Mesh(np.array(jax.devices()), ("data",)), PartitionSpec("data")

    @jax.jit
    @partial(jax.shard_map, mesh=mesh, in_specs=split, out_specs=split)
    def train_step(x, gradients):
        x, gradients = jax.lax.optimization_barrier((jax.numpy.tanh(x @ x), gradients))
        with jax.named_scope("grad_sync"):
            return x, jax.lax.psum(gradients, "data")

    shapes = (2 * 64, 64), (2, 4 << 20)
    arrays = [jax.device_put(np.ones(one, "f"), NamedSharding(mesh, split)) for one in shapes]

    def loop(numbers):
        for number in numbers:
            with jax.profiler.StepTraceAnnotation("train", step_num=number):
                jax.block_until_ready(train_step(*arrays))

    loop([0])
    record(folder, jax.profiler.trace, "collective", loop)


def _tensorflow(folder):
    # Without it, a CPU trace has no allocations.
    os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
    import tensorflow as tf

    layers = [tf.Variable(tf.random.normal([WIDTH, WIDTH], stddev=0.05)) for _ in range(LAYERS)]
    rows, few, many = tf.random.normal([BATCH, WIDTH]), tf.constant(256), tf.constant(64 << 20)

    @tf.function
    def train_step(x, scratch_floats):
        with tf.GradientTape() as tape:
            for index, weights in enumerate(layers):
                with tf.name_scope(f"layer{index}"):
                    x = tf.tanh(x @ weights)
            loss = tf.reduce_mean(x**2)
        for weights, gradient in zip(layers, tape.gradient(loss, layers), strict=True):
            weights.assign_sub(1e-3 * gradient)
        with tf.name_scope("scratch"):
            return tf.reduce_max(tf.fill([scratch_floats], loss))

    alone = usual_seconds(lambda: train_step(rows, few))

    def train(case, seconds=0, odd_rows=BATCH, odd_floats=few):
        decode = partial(load_batch, seconds=seconds)
        batches = iter(
            tf.data.Dataset.from_tensors(rows)
            .repeat()
            .map(lambda x: x + 1.0, name="shift")
            .map(lambda x: tf.numpy_function(decode, [x], tf.float32), name="decode")
            .map(lambda x: tf.ensure_shape(x, rows.shape) * 0.5, name="scale")
            .prefetch(2)
        )

        def loop(numbers):
            for number in numbers:
                with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                    x = next(batches)
                    if number == ODD_STEP:
                        train_step(x[:odd_rows], odd_floats)
                    else:
                        train_step(x, few)

        loop(range(3))
        record(folder, tf.profiler.experimental.Profile, case, loop)

    train("tf_healthy")
    train("tf_slow_map", seconds=8 * alone)
    train("tf_odd_batch", odd_rows=200)
    train("tf_memory_spike", odd_floats=many)

    def eager(numbers):
        x = tf.eye(8)
        for number in numbers:
            with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                for _ in range(60):
                    x = tf.tanh(x @ x)

    def annotated(numbers):
        for number in numbers:
            with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                with tf.profiler.experimental.Trace("load"):
                    x = load_batch(rows, 5 * alone)
                train_step(x, few)

    eager([0])
    record(folder, tf.profiler.experimental.Profile, "tf_eager", eager)
    record(folder, tf.profiler.experimental.Profile, "tf_annotated", annotated)


GROUPS = {"jax": _jax, "collectives": _collectives, "tensorflow": _tensorflow}

if __name__ == "__main__":
    GROUPS[sys.argv[1]](Path(sys.argv[2]))

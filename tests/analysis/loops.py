"""Records loops whose ops tell their own step. Run as a script, with a framework and a folder."""

import sys
from concurrent.futures import ThreadPoolExecutor

STEPS = 8
WIDTHS = {"narrow": 24, "wide": 16000}


def _jax_asynchronous(folder):
    import jax
    import jax.numpy as jnp

    def branch(step):
        def work(x):
            with jax.named_scope(f"of_step_{step}"):
                for _ in range(4):
                    x = jnp.tanh(x @ x + step)
            return x

        return work

    # One program serves every step, but each step runs instructions of its own.
    @jax.jit
    def advance(step, x):
        return jax.lax.switch(step, [branch(step) for step in range(STEPS)], x)

    numbers = [jnp.int32(step) for step in range(STEPS)]
    x = jax.block_until_ready(advance(numbers[0], jnp.eye(640)))
    with jax.profiler.trace(f"{folder}/asynchronous"):
        for step in range(STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                x = advance(numbers[step], x)
        x.block_until_ready()


def _jax_widths(folder):
    import jax
    import jax.numpy as jnp

    @jax.jit
    def predict(layers, x):
        for layer in layers:
            x = jnp.tanh(x @ layer)
        return x

    for name, width in WIDTHS.items():
        sizes = [32, 48, 128, width, 128, 40, 16]
        layers = [jnp.ones(shape) for shape in zip(sizes, sizes[1:], strict=False)]
        x = jnp.ones((512, sizes[0]))
        predict(layers, x).block_until_ready()
        with jax.profiler.trace(f"{folder}/{name}"):
            for step in range(STEPS):
                with jax.profiler.StepTraceAnnotation("predict", step_num=step):
                    predict(layers, x).block_until_ready()


def _tensorflow(folder):
    import tensorflow as tf

    def branch(step, x):
        def work():
            with tf.name_scope(f"of_step_{step}"):
                return tf.tanh(x @ x + step) @ tf.sin(x @ tf.cos(x + step) + step)

        return work

    @tf.function
    def advance(step, x):
        return tf.switch_case(step, [branch(step, x) for step in range(STEPS)])

    numbers, x = [tf.constant(step) for step in range(STEPS)], tf.eye(384)

    def take(step):
        with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
            advance(numbers[step], x)

    take(0)
    # With several threads the steps overlap, and the time of an op does not tell its step.
    for name, threads in {"one_thread": 1, "four_threads": 4}.items():
        logs = f"{folder}/{name}"
        with ThreadPoolExecutor(threads) as pool, tf.profiler.experimental.Profile(logs):
            list(pool.map(take, range(STEPS)))


if __name__ == "__main__":
    for job in {"jax": [_jax_asynchronous, _jax_widths], "tensorflow": [_tensorflow]}[sys.argv[1]]:
        job(sys.argv[2])

"""Fresh traces from JAX and TensorFlow. Each is recorded by this file, run as a script."""

import importlib.util
import subprocess
import sys

STEPS = 3


def record(framework, log_directory):
    """Record into `log_directory` in a new process, and return the trace's path."""
    import pytest

    if importlib.util.find_spec(framework) is None:
        pytest.skip(f"{framework} is not installed")
    command = [sys.executable, "-P", __file__, framework, str(log_directory)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [path] = log_directory.glob("plugins/profile/*/*.xplane.pb")
    return path


def _jax(log_directory):
    import jax
    import jax.numpy as jnp

    @jax.jit
    def descend(weights, inputs):
        return weights - 0.01 * jax.grad(lambda w: jnp.tanh(inputs @ w).var())(weights)

    weights, inputs = jnp.eye(96), jnp.ones((128, 96))
    descend(weights, inputs).block_until_ready()
    with jax.profiler.trace(log_directory):
        for step in range(STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                with jax.profiler.TraceAnnotation("prepare", scale=0.5, split="dev"):
                    batch = jax.device_put(inputs)
                weights = descend(weights, batch).block_until_ready()


def _tensorflow(log_directory):
    import tensorflow as tf

    weights = tf.Variable(tf.eye(32))

    @tf.function
    def descend(inputs):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.tanh(inputs @ weights))
        weights.assign_sub(0.01 * tape.gradient(loss, weights))

    batches = iter(tf.data.Dataset.from_tensors(tf.ones(32)).repeat().batch(16))
    descend(next(batches))
    with tf.profiler.experimental.Profile(log_directory):
        for step in range(STEPS):
            with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
                descend(next(batches))


if __name__ == "__main__":
    {"jax": _jax, "tensorflow": _tensorflow}[sys.argv[1]](sys.argv[2])

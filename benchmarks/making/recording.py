"""Records a JAX training loop of many tiny ops: `python -m benchmarks.making.recording OUT`."""

import shutil
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp

STEPS = 1500
UPDATES_PER_STEP = 50
WIDTH = 16


def loss(weights: jax.Array, examples: jax.Array) -> jax.Array:
    activations = examples
    for _ in range(2):
        activations = jnp.tanh(activations @ weights)
    return jnp.square(activations).mean()


@jax.jit
def train_step(weights: jax.Array, examples: jax.Array) -> jax.Array:
    def descend(_: int, current: jax.Array) -> jax.Array:
        return current - jax.grad(loss)(current, examples) / 100

    return jax.lax.fori_loop(0, UPDATES_PER_STEP, descend, weights)


def record(out: str) -> None:
    examples = jax.random.normal(jax.random.key(0), (8, WIDTH))
    weights = jax.block_until_ready(train_step(jnp.identity(WIDTH), examples))  # Compiles.
    with tempfile.TemporaryDirectory() as folder:
        jax.profiler.start_trace(folder)
        for step in range(STEPS):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                weights = train_step(weights, examples)
                weights.block_until_ready()
        jax.profiler.stop_trace()
        (recording,) = Path(folder).glob("plugins/profile/*/*.xplane.pb")
        shutil.move(recording, out)


if __name__ == "__main__":
    record(sys.argv[1])

"""Trains a small JAX model on TFRecords, and goes on exactly where it was stopped.

    python train_jax.py run --stop-at 70   # or stop it with Ctrl-C or `kill -9`
    python train_jax.py run                # ends with the weights of an unbroken run

The folder holds the checkpoint and the records, which are made up on first use.
"""

import argparse
import json
import random
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import tfmsg

VOCABULARY, LONGEST, WIDTH = 50, 12, 8
SAVE_EVERY = 25
FEATURES = {"label": tfmsg.Fixed("float32"), "tokens": tfmsg.Padded("int32", LONGEST)}

Arrays = dict[str, jax.Array]


def make_records(folder: Path) -> None:
    """Lists of tokens, labelled 1 where most of them are odd."""
    for part in range(4):
        if (path := folder / f"train-{part}.tfrecord").exists():
            continue
        numbers = random.Random(part)
        with tfmsg.RecordWriter(path) as writer:
            for _ in range(500):
                tokens = numbers.choices(range(VOCABULARY), k=numbers.randint(1, LONGEST))
                label = float(2 * sum(token % 2 for token in tokens) > len(tokens))
                feature = {
                    "label": tfmsg.Feature(float_list=tfmsg.FloatList(value=[label])),
                    "tokens": tfmsg.Feature(int64_list=tfmsg.Int64List(value=tokens)),
                }
                writer.write(tfmsg.Example(features=tfmsg.Features(feature=feature)))


def loss_of(weights: Arrays, batch: Arrays) -> jax.Array:
    is_token = jnp.arange(LONGEST) < batch["tokens_length"][:, None]
    pooled = (weights["embedding"][batch["tokens"]] * is_token[..., None]).sum(axis=1)
    logits = pooled @ weights["head"]
    return jnp.mean(jnp.logaddexp(0, logits) - batch["label"] * logits)


@jax.jit
def train_step(weights: Arrays, batch: Arrays) -> tuple[Arrays, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(weights, batch)
    return {name: weights[name] - 0.5 * gradients[name] for name in weights}, loss


def save(path: Path, step: int, weights: Arrays, stream: tfmsg.BatchStream) -> None:
    """The weights and the stream's state go in one file, so that they cannot disagree."""
    progress = json.dumps({"step": step, "stream": stream.state_dict()})
    partial = path.with_name("partial.npz")
    np.savez(partial, progress=progress, embedding=weights["embedding"], head=weights["head"])
    partial.replace(path)


def train(folder: Path, stop_at: int | None) -> None:
    stream = tfmsg.batches(
        folder / "train-*", FEATURES, batch_size=32, seed=0, epochs=3, drop_remainder=True
    )
    embedding = 0.1 * jax.random.normal(jax.random.key(0), (VOCABULARY, WIDTH))
    step, weights = 0, {"embedding": embedding, "head": jnp.full(WIDTH, 0.1)}
    if (checkpoint := folder / "checkpoint.npz").exists():
        with np.load(checkpoint) as saved:
            progress = json.loads(str(saved["progress"]))
            step, weights = progress["step"], {name: jnp.asarray(saved[name]) for name in weights}
        stream.load_state_dict(progress["stream"])
        print(f"resumed after step {step}")
    for batch in stream:
        weights, loss = train_step(weights, batch)
        step += 1
        if step % SAVE_EVERY == 0:
            save(checkpoint, step, weights, stream)
            print(f"step {step}: loss {loss:.4f}", flush=True)
        if step == stop_at:
            print(f"stopped at step {step}")
            return
    save(checkpoint, step, weights, stream)
    print(f"finished at step {step}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a small JAX model on TFRecords.")
    parser.add_argument("folder", type=Path, help="for the records and the checkpoint")
    parser.add_argument("--stop-at", type=int, metavar="STEP", help="stop as a crash would")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    make_records(arguments.folder)
    train(arguments.folder, arguments.stop_at)

import os

import pytest

import recordings

# JAX, TensorFlow and S3 clients probe cloud metadata unless told not to.
os.environ.update(
    JAX_PLATFORMS="cpu",
    TPU_SKIP_MDS_QUERY="1",
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    TF_CPP_MIN_LOG_LEVEL="3",
)


@pytest.fixture(scope="session")
def jax_trace(tmp_path_factory):
    """The path of a fresh JAX trace. Its log directory is `parents[3]`."""
    return recordings.record("jax", tmp_path_factory.mktemp("jax_logs"))


@pytest.fixture(scope="session")
def tensorflow_trace(tmp_path_factory):
    """The path of a fresh TensorFlow trace. Its log directory is `parents[3]`."""
    return recordings.record("tensorflow", tmp_path_factory.mktemp("tensorflow_logs"))

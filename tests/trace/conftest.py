import pytest

import tfmsg._trace


@pytest.fixture(params=[None, 64], ids=["whole_lines", "tiny_chunks"])
def chunk_bytes(request, monkeypatch):
    """Runs a test again with chunks so small that nested events straddle them."""
    monkeypatch.setattr(tfmsg._trace, "_chunk_bytes", request.param)

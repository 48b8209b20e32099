"""Small ArrayRecord files from the real writer, kept gzipped since they are mostly padding.

Running this file with `array-record` installed writes those that are missing.
"""

import gzip
import tempfile
from pathlib import Path

FOLDER = Path(__file__).with_name("array_records")
# The writer's options, and the number of records.
SAMPLES = {
    "default": ("", 100),
    "plain": ("group_size:1,uncompressed", 100),
    "brotli": ("group_size:7,brotli:6", 100),
    "snappy": ("group_size:16,snappy", 100),
    "one_chunk": ("group_size:65536,zstd:3", 100),
    "padded": ("group_size:50,pad_to_block_boundary", 100),
    "empty": ("group_size:1", 0),
    "transposed": ("group_size:32,transpose", 100),
}
READABLE = [name for name in SAMPLES if name != "transposed"]


def _field(number, content):
    size, length = len(content), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def record(number):
    """An Example with `id` and `text`, where number 40 is longer than a Riegeli block."""
    text = b"x" * (70_000 if number == 40 else number)
    features = {b"id": _field(3, _field(1, bytes([number]))), b"text": _field(1, _field(1, text))}
    entries = (_field(1, _field(1, name) + _field(2, value)) for name, value in features.items())
    return _field(1, b"".join(entries))


def records_of(name):
    return [record(number) for number in range(SAMPLES[name][1])]


def bytes_of(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


if __name__ == "__main__":
    from array_record.python.array_record_module import ArrayRecordWriter

    for name, (options, _) in SAMPLES.items():
        if not (FOLDER / f"{name}.gz").exists():
            with tempfile.TemporaryDirectory() as folder:
                writer = ArrayRecordWriter(f"{folder}/sample", options)
                for data in records_of(name):
                    writer.write(data)
                writer.close()
                data = Path(folder, "sample").read_bytes()
            (FOLDER / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))

"""Writes a stream of batches as Parquet, through pyarrow, in bounded memory."""

from typing import Any, BinaryIO

from tfmsg._extras import need

_ROW_GROUP_ROWS = 1 << 17
_ROW_GROUP_BYTES = 32 << 20


def write_parquet(stream: object, file: BinaryIO) -> None:
    pyarrow, parquet = need("pyarrow", "arrow"), need("pyarrow.parquet", "arrow")
    reader = pyarrow.RecordBatchReader.from_stream(stream)
    # Ids and times are all distinct, so trying a dictionary on them would only cost time.
    rising = [
        field.name
        for field in reader.schema
        if field.name in ("event_id", "start_ps") and field.type == pyarrow.int64()
    ]
    distinct = [*rising, "duration_ps", "self_ps"]
    with parquet.ParquetWriter(
        file,
        reader.schema,
        use_dictionary=[name for name in reader.schema.names if name not in distinct],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
    ) as writer:
        group: list[Any] = []
        rows = size_bytes = 0
        for batch in reader:
            group.append(batch)
            rows, size_bytes = rows + batch.num_rows, size_bytes + batch.get_total_buffer_size()
            if rows >= _ROW_GROUP_ROWS or size_bytes >= _ROW_GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_batches(group))
                group, rows, size_bytes = [], 0, 0
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))

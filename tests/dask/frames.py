import pyarrow


def rows_of(frame):
    """A Dask DataFrame's rows as dicts. Its types must be the ones that it promised."""
    computed = frame.compute()
    assert dict(computed.dtypes) == dict(frame.dtypes)
    return pyarrow.Table.from_pandas(computed, preserve_index=False).to_pylist()


def assert_same(frame, table):
    assert list(frame.columns) == table.schema.names
    assert rows_of(frame) == table.to_pylist()

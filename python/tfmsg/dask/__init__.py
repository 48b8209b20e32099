"""Traces, Examples and scalars as Dask DataFrames, with the columns of the local readers.

>>> import tfmsg.dask
>>> events = tfmsg.dask.read_trace_events("s3://bucket/fleet/*.xplane.pb")
>>> events.groupby("host").duration_ps.sum().compute()

The work runs on whichever Dask scheduler is current, and every worker must reach the files.
"""

from tfmsg.dask._records import read_examples, read_scalars
from tfmsg.dask._traces import read_trace_events

__all__ = ["read_examples", "read_scalars", "read_trace_events"]

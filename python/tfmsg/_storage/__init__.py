"""Where bytes come from and go to: paths, URLs, streams and output files."""

from tfmsg._storage.listing import expand, files_below
from tfmsg._storage.local import stream_name
from tfmsg._storage.location import Location, Path, Source, Sources, StorageOptions
from tfmsg._storage.output import refuse_input
from tfmsg._storage.resolving import locate

__all__ = [
    "Location",
    "Path",
    "Source",
    "Sources",
    "StorageOptions",
    "expand",
    "files_below",
    "locate",
    "refuse_input",
    "stream_name",
]

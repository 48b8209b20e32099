"""XStatMetadata names a trace's stats: an event holds only the id of each.

Usage: python list_stats.py TRACE.xplane.pb
"""

import sys
from collections import Counter

from tfmsg import XSpace, XStatMetadata


def main(path: str) -> None:
    for plane in XSpace.read(path).planes:
        events = (event for line in plane.lines for event in line.events)
        uses = Counter(stat.metadata_id for event in events for stat in event.stats)
        for stat_id, count in uses.most_common():
            metadata = plane.stat_metadata.get(stat_id, XStatMetadata(name=f"#{stat_id}"))
            print(plane.name, metadata.name, count, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])

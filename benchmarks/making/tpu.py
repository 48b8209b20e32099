"""Grows a TPU trace to a size, by repeating each line's events later in time."""

from pathlib import Path

from benchmarks import upb


def grow(source: Path, out: Path, size_bytes: int) -> None:
    space = upb.read(upb.message_type(upb.XSPACE), str(source))
    lines = [(plane, line) for plane in space.planes for line in plane.lines]
    ends = (event.offset_ps + event.duration_ps for _, line in lines for event in line.events)
    period_ps = max(ends) + 10**6
    copies = round(size_bytes / sum(line.ByteSize() for _, line in lines))
    for plane, line in lines:
        (device_offset,) = upb.stat_ids(plane, "device_offset_ps")
        copy = type(line)(events=line.events)
        for _ in range(1, copies):
            for event in copy.events:
                event.offset_ps += period_ps
                for stat in event.stats[:]:
                    if stat.metadata_id == device_offset:
                        kind = stat.WhichOneof("value")
                        setattr(stat, kind, getattr(stat, kind) + period_ps)
            line.events.extend(copy.events)
    out.write_bytes(space.SerializeToString())

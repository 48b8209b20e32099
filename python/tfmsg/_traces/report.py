"""Asks a trace for what its report shows. A part with no data is `None`."""

from typing import Any, cast
from warnings import warn

from tfmsg import _report
from tfmsg._digests import describe_steps, describe_verdict
from tfmsg._display import Rows, duration, filled, told_apart
from tfmsg._losses import as_losses
from tfmsg._report import Part, notebook
from tfmsg._storage import Path
from tfmsg._storage.output import refuse_message_name
from tfmsg._traces.filters import Filters, checked
from tfmsg._traces.opened import Opened

Peaks = dict[str, float | None]

# These bound the page's size, whatever the trace's.
_FINDINGS = _NOTES = 20
_STEPS_OF_A_FINDING = 100
_BARS, _NOTEBOOK_BARS = 200, 60
_SCOPES = 1000
_EVENTS = 20_000
_OPS = 1000
_POINTS = 400
_ALLOCATORS, _MEMORY_POINTS = 12, 300
_CHANGES = 300


def _head(trace: Opened, filters: Filters) -> Part:
    native, chosen = trace.native, checked(filters)
    planes = native.planes(chosen)
    # This comes first, since the other tables use what it finds.
    findings = trace.rows("diagnose", filters)
    verdict = trace.table("verdict", filters)
    notes = [*planes.notes(), *(loss.message for loss in as_losses(native.losses())[1:])]
    if len(findings) > _FINDINGS:
        notes.insert(0, f"These are the {_FINDINGS} costliest of {len(findings):,} findings.")
    if len(notes) > _NOTES:
        notes[_NOTES:] = [f"{len(notes) - _NOTES:,} more notes are left out."]
    start_ns = native.start_time_ns()
    return {
        "hosts": ", ".join(native.hosts()),
        "events": sum(plane["num_events"] for plane in planes.rows(None)),
        "start_time_ms": start_ns and start_ns // 10**6,
        "filters": ", ".join(f"{key}={one}" for key, one in chosen.items() if one is not None),
        "verdict": next(map(describe_verdict, verdict.rows(None)), None),
        "why_no_verdict": next(iter(verdict.notes()), "no time passed"),
        "breakdown": next(iter(trace.rows("step_parts", filters, most=1)), None),
        "findings": [
            row | {"steps": row["steps"][:_STEPS_OF_A_FINDING], "step_count": len(row["steps"])}
            for row in findings[:_FINDINGS]
        ],
        "unmatched": planes.notes(),
        "notes": notes,
    }


def _steps(trace: Opened, filters: Filters, most: int = _BARS) -> Part | None:
    of_steps = filters | {"plane": None, "line": None, "name": None}
    if not (summary := trace.rows("step_summary", of_steps)):
        return None
    slowest = trace.rows("step_times", of_steps, most=most)
    # Steps in which no op ran have times, but no breakdown.
    parts = [row for row in trace.rows("step_parts", filters, most=most) if row["step"] is not None]
    count, median_ps = summary[0]["count"], summary[0]["median_ps"]
    return {
        "summary": describe_steps(summary[0]) if count > 1 else f"1, of {duration(median_ps)}",
        "median_ps": median_ps,
        "steps_per_bar": -(-count // most),
        "bars": parts or slowest,
        "slowest": slowest if len(slowest) == len(parts) else None,
    }


def _scopes(trace: Opened, filters: Filters, most: int = _SCOPES) -> Part | None:
    rows = trace.rows("scopes", filters, limit=most + 1)
    if not filled(["scope"], rows):
        return None
    places: dict[str, int] = {}
    for place, row in enumerate(rows):  # A scope comes after those around it.
        outer = scope = row.pop("scope") or ""
        while outer and outer not in places:
            outer = outer.rpartition("/")[0]
        row["parent"] = places[outer] if outer else None
        row["name"] = scope[len(outer) + 1 :] if outer else scope
        places[scope] = place
        del row["forward_ps"], row["count"]
    return {"rows": rows[:most], "is_cut": len(rows) > most}


def _timeline(trace: Opened, filters: Filters, most: int = _EVENTS) -> Part | None:
    names: dict[str, int] = {}
    views: dict[str, Part] = {}
    for row in trace.rows("tracks", filters, most=most):
        view = {
            key: row.pop(key) for key in ("view", "step", "start_ps", "end_ps", "lines_left_out")
        }
        row["names"] = [names.setdefault(name, len(names)) for name in row["names"]]
        views.setdefault(view["view"], view | {"tracks": []})["tracks"].append(row)
    return {"views": list(views.values()), "names": list(names)} if views else None


def _table(title: str, texts: list[str], numbers: list[str], rows: Rows, most: int) -> Part:
    shown = rows[:most]
    texts = [texts[0], *filled(told_apart(texts, shown)[1:], shown)]
    return {
        "title": title,
        "columns": [texts, numbers],
        "rows": [[[row[key] for key in keys] for keys in (texts, numbers)] for row in shown],
        "is_cut": len(rows) > most,
    }


def _ops(trace: Opened, filters: Filters) -> Part | None:
    if rows := trace.rows("ops", filters, limit=_OPS + 1):
        for row in rows:
            row["operand_shapes"] = ", ".join(row["operand_shapes"] or ()) or None
            row["program_id"] = row["program_id"] and str(row["program_id"])
        texts = ["name", "module", "category", "scope", "source"]
        return _table("Ops", texts, ["count", "total_ps", "self_ps", "share"], rows, _OPS)
    if rows := trace.native.top(checked(filters), _OPS + 1, "self_ps", ["name"]).rows(None):
        title = "Top events, as the trace has no ops here"
        return _table(title, ["name"], ["count", "total_ps", "self_ps"], rows, _OPS)
    return None


def _roofline(trace: Opened, filters: Filters, peaks: Peaks) -> Part | None:
    table = trace.table("roofline", filters, limit=_OPS + 1, **peaks)
    ops = table.rows(None)
    # A logarithmic axis has no place for 0.
    if not (rows := [row for row in ops if row["intensity"] and row["flops_per_second"]]):
        return None
    roofs = [{"flops": row["peak_flops"], "bandwidth": row["peak_bandwidth"]} for row in rows]
    notes = table.notes()
    if any(roof != roofs[0] for roof in roofs):
        notes.append("the devices' peaks differ, and the line is that of the costliest op")
    columns = ["name", "total_ps", "intensity", "flops_per_second", "bound_by"]
    columns += ["flops_utilization", "bandwidth_utilization"]
    return {
        "rows": [{column: row[column] for column in columns} for row in rows[:_POINTS]],
        "roof": roofs[0] if all(roofs[0].values()) else None,
        "notes": notes,
        "is_cut": len(rows) > _POINTS or len(ops) > _OPS,
    }


def _memory(trace: Opened, filters: Filters) -> Part | None:
    of_all = filters | {"plane": None, "line": None, "name": None}
    curves = trace.rows("memory_curves", of_all, most=_MEMORY_POINTS, limit=_ALLOCATORS + 1)
    return {"curves": curves[:_ALLOCATORS], "is_cut": len(curves) > _ALLOCATORS} if curves else None


def _settled(filters: Filters) -> Filters:
    """An iterator can be read only once."""
    chosen = checked(filters)
    return cast(Filters, {key: chosen[key] for key in filters})


def write_report(trace: Opened, path: Path, filters: Filters, peaks: Peaks) -> None:
    refuse_message_name(path)
    filters = _settled(filters)
    head = _head(trace, filters)
    for note in head["unmatched"]:
        warn(note, stacklevel=3)
    parts = {
        "head": head,
        "steps": _steps(trace, filters),
        "scopes": _scopes(trace, filters),
        "timeline": _timeline(trace, filters),
        "ops": _ops(trace, filters),
        "roofline": _roofline(trace, filters, peaks),
        "memory": _memory(trace, filters),
    }
    _report.write(path, [parts])


def write_comparison(
    traces: list[Opened], path: Path, filters: Filters, lines: list[str], **arguments: Any
) -> None:
    """`lines` sum the change up, and `arguments` are `per_step` and `depth`, as for `diff`."""
    refuse_message_name(path)
    runs = [
        {
            "head": _head(trace, filters),
            "steps": _steps(trace, filters),
            "scopes": _scopes(trace, filters, _SCOPES // 2),
            "timeline": _timeline(trace, filters, _EVENTS // 2),
        }
        for trace in traces
    ]
    numbers = ["before_ps", "after_ps", "change_ps", "ratio", "before_count", "after_count"]
    tables = []
    for by, texts in {"scope": ["scope"], "source": ["source"], "op": ["name", "module"]}.items():
        asked = arguments | {"other": traces[1].native, "by": by, "limit": _CHANGES + 1}
        if filled(texts, rows := traces[0].rows("diff", filters, **asked)):
            title = f"Changes by {by}" + ", per step" * arguments["per_step"]
            tables.append(_table(title, texts, numbers, rows, _CHANGES))
    _report.write(path, runs, {"lines": lines, "tables": tables})


def head_as_html(trace: Opened) -> str:
    return notebook.as_html(_head(trace, {}), _steps(trace, {}, _NOTEBOOK_BARS))

"""Serialized Examples and Events, from Google's runtime."""

from records.framed import Event, Example


def example(**features):
    """A serialized Example. A feature with no values has no kind."""
    made = Example()
    kinds = {int: "int64_list", float: "float_list", bytes: "bytes_list"}
    for name, values in features.items():
        feature = made.features.feature[name]
        if values:
            getattr(feature, kinds[type(values[0])]).value.extend(values)
    return made.SerializeToString()


def scalar(tag, step, value):
    made = Event(step=step, wall_time=1000.5 + step)
    made.summary.value.add(tag=tag, simple_value=value)
    return made.SerializeToString()


def tensor_scalar(tag, step, value, *, is_first):
    """As TensorFlow 2 writes a scalar: only a tag's first event says that it is one."""
    made = Event(step=step, wall_time=1000.5 + step)
    entry = made.summary.value.add(tag=tag, tensor={"dtype": "DT_FLOAT", "float_val": [value]})
    if is_first:
        entry.metadata.plugin_data.plugin_name = "scalars"
    return made.SerializeToString()

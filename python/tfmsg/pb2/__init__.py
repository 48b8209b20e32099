"""Mutable classes that behave as Google's `*_pb2` classes do, without protobuf or TensorFlow.

>>> from tfmsg.pb2 import xplane_pb2  # was: from tensorflow.tsl.profiler.protobuf import ...
>>> space = xplane_pb2.XSpace()
>>> space.planes.add().name = "/host:CPU"

There is a module for each `.proto` file, and `text_format`, `json_format` and `message`.
"""

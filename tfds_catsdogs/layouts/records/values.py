"""The values of a `tf.train.Feature`, and serialised tensors, without TensorFlow."""

import base64
import binascii
import functools
import re
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.tfds_private import Feature
from tfds_catsdogs.layouts.records.streams import Features

_TENSOR_DTYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 9: "int64",
    10: "bool", 17: "uint16", 19: "float16",
}  # fmt: skip
_STRING_TENSOR = 7
_BASE64 = re.compile(rb"(data:[\w/;+]+,)?[\w+/\r\n-]+={0,2}\s*")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def kind_of(feature: Feature) -> str:
    """ "bytes", "float", "int64", or "empty"."""
    return (feature.WhichOneof("kind") or "empty").removesuffix("_list")


def listed(features: Features, key: str | None) -> Any:
    """The feature's own list; empty when the key is absent."""
    if key is None or key not in features or not (kind := features[key].WhichOneof("kind")):
        return []
    return getattr(features[key], kind).value


def numbers(feature: Feature) -> np.ndarray:
    if kind_of(feature) == "float":
        # The packed floats end the message; going through Python floats is 100 times slower.
        data = feature.float_list.SerializeToString()
        count = len(feature.float_list.value)
        return np.frombuffer(data, "<f4", count, len(data) - 4 * count)
    return np.array(feature.int64_list.value, np.int64)


def words(key: str) -> list[str]:
    return re.findall("[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower())


def short_text(data: bytes) -> str | None:
    try:
        text = data.decode() if len(data) <= 1024 else "\0"
    except UnicodeDecodeError:
        return None
    return text if text.strip().isprintable() else None


@functools.cache
def _tensor_message() -> Any:
    """The three fields of `TensorProto` that `tf.io.serialize_tensor` fills."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="tensor.proto", syntax="proto3")
    fields: dict[str, list[tuple[str, int, int, str | None, bool]]] = {
        "Dim": [("size", 1, kinds.TYPE_INT64, None, False)],
        "Shape": [("dim", 2, kinds.TYPE_MESSAGE, "Dim", True)],
        "Tensor": [
            ("dtype", 1, kinds.TYPE_INT32, None, False),
            ("shape", 2, kinds.TYPE_MESSAGE, "Shape", False),
            ("content", 4, kinds.TYPE_BYTES, None, False),
            ("strings", 8, kinds.TYPE_BYTES, None, True),
        ],
    }
    for name, members in fields.items():
        message = file.message_type.add(name=name)
        for member, number, kind, message_name, repeated in members:
            label = kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL
            message.field.add(
                name=member, number=number, type=kind, type_name=message_name, label=label
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Tensor"))


def as_tensor(data: bytes) -> np.ndarray | bytes | None:
    """The content of a serialised tensor; None if `data` is something else."""
    if data[:1] != b"\x08" or data[2:3] != b"\x12":
        return None
    try:
        tensor = _tensor_message().FromString(data)
        if tensor.dtype == _STRING_TENSOR and len(tensor.strings) == 1:
            return tensor.strings[0]
        values = np.frombuffer(tensor.content, _TENSOR_DTYPES[tensor.dtype])
        return values.reshape([dim.size for dim in tensor.shape.dim])
    except (DecodeError, KeyError, ValueError):
        return None


def is_base64(data: bytes) -> bool:
    """Raw pixels of a flat image may spell letters too, but few different ones."""
    return len(set(data[:4096])) > 24 and bool(_BASE64.fullmatch(data))


def from_base64(data: bytes) -> bytes:
    try:
        return base64.b64decode(data.rpartition(b",")[2].translate(_URL_SAFE) + b"==")
    except binascii.Error as error:
        raise Fault("its image is not valid base64") from error

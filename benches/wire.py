"""Events in each wire format, as three parts that are encoded apart and joined: time, segment and the rest."""

import json
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

MODEL = "clf-v7"


@dataclass(frozen=True)
class Wire:
    time: Callable[[int], bytes]
    segment: Callable[[str], bytes]
    rest: Callable[[str, Sequence[float], str], bytes]
    """Of an id, the scores, and unrelated text that only JSON carries."""
    schema: tuple[str, str] | None = None
    """The name and the text of a file."""


def _json(name: str, scores: Sequence[float], unrelated: str) -> bytes:
    listed = ",".join(f"{score:.6f}" for score in scores)
    return f'"id":"{name}","model":"{MODEL}",{unrelated}"scores":[{listed}]}}'.encode()


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _doubles(scores: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(scores)}d", *scores)


def _avro_text(text: str) -> bytes:
    return _varint(2 * len(text)) + text.encode()


def _avro(name: str, scores: Sequence[float], _: str) -> bytes:
    return _avro_text(name) + _avro_text(MODEL) + _varint(2 * len(scores)) + _doubles(scores) + b"\0"


def _field(number: int, value: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _protobuf(name: str, scores: Sequence[float], _: str) -> bytes:
    return _field(3, name.encode()) + _field(4, MODEL.encode()) + _field(5, _doubles(scores))


_AVRO_FIELDS = [
    {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    *({"name": name, "type": "string"} for name in ("region", "id", "model")),
    {"name": "scores", "type": {"type": "array", "items": "double"}},
]
_AVRO = json.dumps({"type": "record", "name": "Scored", "fields": _AVRO_FIELDS})
_PROTO = """syntax = "proto3";
message Scored { int64 ts = 1; string region = 2; string id = 3; string model = 4; repeated double scores = 5; }"""

WIRES = {
    "json": Wire(lambda time: b'{"ts":%d,' % time, lambda value: f'"region":"{value}",'.encode(), _json),
    "avro": Wire(lambda time: _varint(2 * time), _avro_text, _avro, ("scored.avsc", _AVRO)),
    "protobuf": Wire(
        lambda time: b"\x08" + _varint(time),
        lambda value: _field(2, value.encode()),
        _protobuf,
        ("scored.proto", _PROTO),
    ),
    "garbage": Wire(lambda time: b"%d " % time, str.encode, _avro),
}

"""Events as confluent-kafka's serializers write them, in two versions of each schema."""

import io
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from client import Json
from registry import Registry

Serializer = Callable[[Json], bytes]

_SCORES = {"name": "scores", "type": {"type": "array", "items": "double"}}
_TIME = {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}}

# The second version adds fields and moves the old ones.
AVRO: list[Json] = [
    {"type": "record", "name": "Scored", "fields": [_TIME, _SCORES]},
    {
        "type": "record",
        "name": "Scored",
        "fields": [
            {"name": "region", "type": ["null", "string"], "default": None},
            {"name": "tags", "type": {"type": "map", "values": "long"}, "default": {}},
            _SCORES,
            _TIME,
        ],
    },
]

# The second version imports a file, and its message is not the first.
PROTO = {
    "scored0.proto": 'syntax = "proto3"; package v0; message Scored { int64 ts = 1; repeated double scores = 2; }',
    "origin.proto": 'syntax = "proto3"; package shared; message Origin { string region = 1; }',
    "scored1.proto": """syntax = "proto3"; package v1; import "origin.proto";
        message Heartbeat { string host = 1; }
        message Scored { shared.Origin origin = 3; int64 ts = 1; repeated double scores = 2; }""",
}

_JSON = {"ts": {"type": "integer"}, "scores": {"type": "array", "items": {"type": "number"}}}
JSON_SCHEMA: list[Json] = [
    {"title": "Scored", "type": "object", "properties": _JSON},
    {"title": "Scored", "type": "object", "properties": _JSON | {"region": {"type": "string"}}},
]


def framed(kind: str, version: int, registry: Registry, folder: Path) -> Serializer:
    """In Confluent's wire format. `kind` is avro, protobuf or json."""
    client = SchemaRegistryClient({"url": registry.url})
    options = {"subject.name.strategy": topic_subject_name_strategy}
    context = SerializationContext(kind, MessageField.VALUE)
    serialize: Any
    if kind == "protobuf":
        registry.proto_sources |= PROTO
        message = _message(version, folder)
        serialize = ProtobufSerializer(message, client, options)
        return lambda event: bytes(serialize(_filled(message, event), context))
    if kind == "avro":
        serialize = AvroSerializer(client, json.dumps(AVRO[version]), conf=options)
    else:
        serialize = JSONSerializer(json.dumps(JSON_SCHEMA[version]), client, conf=options)
    return lambda event: bytes(serialize({name: event[name] for name in ("ts", "scores", "region")}, context))


def bare(kind: str, folder: Path) -> tuple[Serializer, Json]:
    """With no frame. Writes the schema file, and also returns the settings that name it."""
    if kind == "protobuf":
        message = _message(1, folder)
        settings = {"schema": "scored1.proto", "message": "v1.Scored"}
        return lambda event: bytes(_filled(message, event).SerializeToString()), settings

    def avro(event: Json) -> bytes:
        fastavro.schemaless_writer(sink := io.BytesIO(), AVRO[1], event)
        return sink.getvalue()

    (folder / "scored.avsc").write_text(json.dumps(AVRO[1]))
    return avro, {"schema": "scored.avsc"}


def _message(version: int, folder: Path) -> Any:
    for name, source in PROTO.items():
        (folder / name).write_text(source)
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports", "-oset", f"scored{version}.proto"]
    subprocess.run(protoc, cwd=folder, check=True)
    files = FileDescriptorSet.FromString((folder / "set").read_bytes()).file
    return message_factory.GetMessages(files)[f"v{version}.Scored"]


def _filled(message: Any, event: Json) -> Any:
    origin = {"origin": {"region": event["region"]}} if "origin" in message.DESCRIPTOR.fields_by_name else {}
    return message(ts=event["ts"], scores=event["scores"], **origin)

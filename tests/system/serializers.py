"""Events as confluent-kafka's serializers write them, in two versions of each schema."""

import io
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.type import date_pb2

from client import Json, Record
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
    # The third is of an edition, imports a type that gets no reference, and is nested after a map.
    "scored2.proto": """edition = "2023"; package v2; import "google/type/date.proto";
        message Log {
            map<string, string> tags = 1;
            message Heartbeat { string host = 1; }
            message Scored { int64 ts = 1; repeated double scores = 2; google.type.Date trained = 3; }
        }""",
}

_JSON = {"ts": {"type": "integer"}, "scores": {"type": "array", "items": {"type": "number"}}}
JSON_SCHEMA: list[Json] = [
    {"title": "Scored", "type": "object", "properties": _JSON},
    {"title": "Scored", "type": "object", "properties": _JSON | {"region": {"type": "string"}}},
]


def framed(kind: str, version: int, registry: Registry, folder: Path) -> Serializer:
    """In Confluent's wire format. `kind` is avro, protobuf or json."""
    return _confluent(kind, version, registry, folder, {}, SerializationContext(kind, MessageField.VALUE))


def headed(kind: str, version: int, registry: Registry, folder: Path) -> Callable[[Json], Record]:
    """With the schema's GUID in a header."""
    headers: dict[str, Any] = {}
    context = SerializationContext(kind, MessageField.VALUE, headers)
    options = {"schema.id.serializer": header_schema_id_serializer}
    serialize = _confluent(kind, version, registry, folder, options, context)
    return lambda event: Record(serialize(event), headers=dict(headers))


def referring(registry: Registry) -> Serializer:
    """Avro whose scores are in `out`, a type of another subject, to which it refers by a file's name."""
    client = SchemaRegistryClient({"url": registry.url})
    output = {"type": "record", "name": "Output", "namespace": "ml", "fields": [_SCORES]}
    client.register_schema("output", Schema(json.dumps(output), "AVRO"))

    def scored(out: Any) -> Json:
        return {"type": "record", "name": "app.Scored", "fields": [_TIME, {"name": "out", "type": out}]}

    references = [SchemaReference("out.avsc", "output", 1)]
    number = client.register_schema("scored", Schema(json.dumps(scored("ml.Output")), "AVRO", references))
    return lambda event: b"\0" + number.to_bytes(4, "big") + _avro(scored(output), event | {"out": event})


def _confluent(
    kind: str, version: int, registry: Registry, folder: Path, options: Json, context: SerializationContext
) -> Serializer:
    client = SchemaRegistryClient({"url": registry.url})
    options = options | {"subject.name.strategy": topic_subject_name_strategy}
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

    (folder / "scored.avsc").write_text(json.dumps(AVRO[1]))
    return lambda event: _avro(AVRO[1], event), {"schema": "scored.avsc"}


def _avro(schema: Json, event: Json) -> bytes:
    fastavro.schemaless_writer(sink := io.BytesIO(), schema, event)
    return sink.getvalue()


def _message(version: int, folder: Path) -> Any:
    for name, source in PROTO.items():
        (folder / name).write_text(source)
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-I{Path(date_pb2.__file__).parents[2]}"]
    subprocess.run([*protoc, "--include_imports", "-oset", f"scored{version}.proto"], cwd=folder, check=True)
    files = FileDescriptorSet.FromString((folder / "set").read_bytes()).file
    messages = message_factory.GetMessages(files)
    return messages["v2.Log"].Scored if version == 2 else messages[f"v{version}.Scored"]


def _filled(message: Any, event: Json) -> Any:
    origin = {"origin": {"region": event["region"]}} if "origin" in message.DESCRIPTOR.fields_by_name else {}
    return message(ts=event["ts"], scores=event["scores"], **origin)

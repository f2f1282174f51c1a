"""A stand-in for Confluent's Schema Registry, with the part of its API that serializers and consumers use."""

import base64
import json
import socket
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from client import Json


class Registry(ThreadingHTTPServer):
    """Serves on loopback until it is closed. While `outage` is a status, it answers everything with that."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.outage: int | None = None
        self.refusals = 0
        # The status with which each of these ids is answered, whatever else works.
        self.broken: dict[int, int] = {}
        # For a subject in a context of its own, the schemas that have other ids there.
        self.contexts: dict[str, dict[int, Json]] = {}
        # Serializers register a compiled descriptor, and the real registry answers with its source text.
        self.proto_sources: dict[str, str] = {}
        self._schemas: list[Json] = []
        self._subjects: dict[str, list[int]] = {}
        self._tls: ssl.SSLContext | None = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def demand_tls(self, certificate_and_key: Path) -> None:
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate_and_key)
        self.url = self.url.replace("http:", "https:")

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        return (self._tls.wrap_socket(connection, server_side=True) if self._tls else connection), address

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: list[str], posted: Json | None, asked_for: str = "") -> tuple[int, Any]:
        if self.outage:
            self.refusals += 1
            return self.outage, "a proxy's error page"
        match path:
            case ["schemas", "guids", guid]:
                return self.answer(["schemas", "ids", str(uuid.UUID(guid).int)], None)
            case ["schemas", "ids", number] if int(number) in self.broken:
                return self.broken[int(number)], {"error_code": self.broken[int(number)] * 100 + 1, "message": "No"}
            case ["schemas", "ids", number] if int(number) in self.contexts.get(asked_for, {}):
                return 200, self.contexts[asked_for][int(number)]
            case ["schemas", "ids", number] if 0 < int(number) <= len(self._schemas):
                return 200, self._schemas[int(number) - 1]
            case ["schemas", "ids", _]:
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["subjects", subject, "versions"] | ["subjects", subject] if posted:
                return 200, self._version(subject, self._register(subject, posted))
            case ["subjects", subject, "versions", version] if subject in self._subjects:
                return 200, self._version(
                    subject, len(self._subjects[subject]) if version == "latest" else int(version)
                )
            case ["subjects", *_]:
                return 404, {"error_code": 40401, "message": "Subject not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _register(self, subject: str, posted: Json) -> int:
        schema = {name: posted[name] for name in ("schema", "schemaType", "references") if posted.get(name)}
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]
        elif schema.get("schemaType") == "PROTOBUF":
            schema["schema"] = self.proto_sources[
                FileDescriptorProto.FromString(base64.b64decode(schema["schema"])).name
            ]
        if schema not in self._schemas:
            self._schemas.append(schema)
        number, versions = self._schemas.index(schema) + 1, self._subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        return versions.index(number) + 1

    def _version(self, subject: str, version: int) -> Json:
        number = self._subjects[subject][version - 1]
        guid = str(uuid.UUID(int=number))
        return {"subject": subject, "version": version, "id": number, "guid": guid, **self._schemas[number - 1]}


class _Handler(BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        self._reply(None)

    def do_POST(self) -> None:
        self._reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _reply(self, posted: Json | None) -> None:
        url = urlsplit(self.path)
        subject = parse_qs(url.query).get("subject", [""])[0]
        status, answer = self.server.answer([unquote(part) for part in url.path.split("/")[1:]], posted, subject)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass

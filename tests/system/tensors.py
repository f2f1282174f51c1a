"""Responses of the Open Inference Protocol in Protobuf, as Triton and KServe send them over gRPC."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

# The fields of the protocol's `ModelInferResponse` that hold scores, with their numbers.
SCHEMA = """syntax = "proto3"; package inference;
    message ModelInferResponse {
        message InferOutputTensor {
            string name = 1; string datatype = 2; repeated int64 shape = 3; InferTensorContents contents = 5;
        }
        string model_name = 1; repeated InferOutputTensor outputs = 5; repeated bytes raw_output_contents = 6;
    }
    message InferTensorContents { repeated float fp32_contents = 6; repeated double fp64_contents = 7; }"""


class Responses:
    """Writes the schema file into a folder, and serializes batches of scores by it."""

    def __init__(self, folder: Path) -> None:
        self.schema = folder / "inference.proto"
        self.schema.write_text(SCHEMA)
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-oinference.set", self.schema.name]
        subprocess.run(protoc, cwd=folder, check=True)
        files = FileDescriptorSet.FromString((folder / "inference.set").read_bytes()).file
        self._response: Any = message_factory.GetMessages(files)["inference.ModelInferResponse"]

    def with_contents(self, rows: list[list[float]]) -> bytes:
        return self._serialized(np.shape(rows), {"contents": {"fp32_contents": np.ravel(rows)}}, [])

    def with_raw_contents(self, rows: list[list[float]]) -> bytes:
        return self._serialized(np.shape(rows), {}, [np.array(rows, dtype="<f4").tobytes()])

    def with_lone_scores(self, rows: list[list[float]]) -> bytes:
        return self._serialized((len(rows),), {"contents": {"fp32_contents": [row[1] for row in rows]}}, [])

    def _serialized(self, shape: tuple[int, ...], contents: dict[str, Any], raw: list[bytes]) -> bytes:
        output = {"name": "probs", "datatype": "FP32", "shape": shape, **contents}
        return bytes(self._response(model_name="m", outputs=[output], raw_output_contents=raw).SerializeToString())

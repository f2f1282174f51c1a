"""The same events as each kind of model server would send them."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from client import Json, Record

Sender = Callable[[Sequence[Json], Sequence[str]], Iterable[Record]]

BATCH = 10


def each(shape: Callable[[list[float], dict[str, float]], Any]) -> Sender:
    """A record for each event, from its scores as a list and as a map. The time is the record's."""

    def send(events: Sequence[Json], classes: Sequence[str]) -> Iterator[Record]:
        for event in events:
            named = dict(zip(classes, event["scores"], strict=True))
            yield Record(shape(event["scores"], named), timestamp=event["ts"])

    return send


def batched(shape: Callable[[list[list[float]]], Any]) -> Sender:
    """A record for every ten events, which must lie in one pane."""

    def send(events: Sequence[Json], _: Sequence[str]) -> Iterator[Record]:
        for first in range(0, len(events), BATCH):
            batch = events[first : first + BATCH]
            yield Record(shape([event["scores"] for event in batch]), timestamp=batch[0]["ts"])

    return send


def ranked(named: dict[str, float]) -> list[Json]:
    return [{"label": label.upper(), "score": named[label]} for label in sorted(named, key=lambda name: -named[name])]


def tensor(name: str, rows: list[list[float]]) -> Json:
    flat = [value for row in rows for value in row]
    return {"name": name, "datatype": "FP64", "shape": [len(rows), len(rows[0])], "data": flat}


def kserve_log(events: Sequence[Json], classes: Sequence[str]) -> Iterator[Record]:
    for record in batched(lambda rows: {"model_name": "m", "outputs": [tensor("probs", rows)]})(events, classes):
        request = {"inputs": [tensor("features", [[0.25, 0.75]] * BATCH)]}
        for kind, value in (("request", request), ("response", record.value)):
            headers = {"ce_type": f"org.kubeflow.serving.inference.{kind}".encode()}
            yield Record(value, headers=headers, timestamp=record.timestamp)


def sagemaker(data: str, encoding: str) -> Json:
    return {
        "captureData": {
            "endpointInput": {"observedContentType": "text/csv", "mode": "INPUT", "data": "3,17", "encoding": "CSV"},
            "endpointOutput": {"observedContentType": "text/csv", "mode": "OUTPUT", "data": data, "encoding": encoding},
        },
        "eventMetadata": {"eventId": "7f1c"},
        "eventVersion": "0",
    }


def csv(scores: list[float]) -> str:
    return ",".join(map(str, scores))


def spark(scores: list[float]) -> Json:
    """Sparse where that is shorter, as `Vector.compressed` has it."""
    indices = [index for index, score in enumerate(scores) if score]
    sparse = {"type": 0, "size": len(scores), "indices": indices, "values": [scores[index] for index in indices]}
    return {
        "rawPrediction": {"type": 1, "values": [200 * score for score in scores]},
        "probability": sparse if len(indices) < len(scores) - 1 else {"type": 1, "values": scores},
        "prediction": float(scores.index(max(scores))),
    }


def connect(events: Sequence[Json], _: Sequence[str]) -> Iterator[Record]:
    fields = [{"field": "ts", "type": "int64"}, {"field": "scores", "type": "array", "items": {"type": "double"}}]
    for event in events:
        payload = {"ts": event["ts"], "scores": event["scores"]}
        yield Record({"schema": {"type": "struct", "fields": fields, "optional": False}, "payload": payload})


def moderation(named: dict[str, float]) -> Json:
    result = {
        "flagged": max(named.values()) > 0.5,
        "categories": {name: score > 0.5 for name, score in named.items()},
        "category_scores": {name: score or None for name, score in named.items()},
    }
    return {"id": "modr-1", "model": "moderation", "results": [result]}


def arrow(events: Sequence[Json], classes: Sequence[str]) -> Iterator[Record]:
    """Batches of 64 rows with a time each, so that they straddle windows."""
    columns = {f"p_{name}": [event["scores"][index] for event in events] for index, name in enumerate(classes)}
    table = pa.table({"ts": pa.array([event["ts"] for event in events], pa.timestamp("ms", "UTC")), **columns})
    for batch in table.to_batches(64):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        yield Record(sink.getvalue().to_pybytes())


SENDERS: dict[str, Sender] = {
    "array": each(lambda scores, _: {"scores": scores}),
    "map": each(lambda _, named: {"scores": dict(reversed(named.items()))}),
    "one_number": each(lambda scores, _: {"id": 17, "score": scores[1]}),
    "flat_fields": each(lambda _, named: {f"p_{name}": score for name, score in named.items()}),
    "nested": each(lambda scores, _: {"model": {"results": [{"probabilities": scores}]}}),
    "strings": each(lambda scores, _: {"scores": list(map(str, scores))}),
    "bare_array": each(lambda scores, _: scores),
    "hugging_face": each(lambda _, named: ranked(named)),
    "hugging_face_top": each(lambda _, named: ranked(named)[:1]),
    "triton": batched(lambda rows: {"model_name": "m", "outputs": [tensor("probs", rows)]}),
    "kserve_log": kserve_log,
    "tensorflow": batched(lambda rows: {"predictions": rows}),
    "tensorflow_nan": batched(lambda rows: {"predictions": [*rows, [float("nan")] * 2]}),
    "sagemaker_csv": each(lambda scores, _: sagemaker(csv(scores), "CSV")),
    "sagemaker_json": each(lambda scores, _: sagemaker(json.dumps({"probabilities": scores}), "JSON")),
    "sagemaker_base64": each(lambda scores, _: sagemaker(base64.b64encode(csv(scores).encode()).decode(), "BASE64")),
    "spark": each(lambda scores, _: spark(scores)),
    "connect": connect,
    "moderation": each(lambda _, named: moderation(named)),
    "arrow": arrow,
}

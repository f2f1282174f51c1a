"""Quix Streams, at least once, with SLD in NumPy.

python quix.py BROKERS TOPIC OUTPUT PARTITIONS P0,P1,P2

Each partition collects its own window and passes it on as one record. Regrouping the events themselves would cost a
second trip through Kafka for each, and would drop as late those of the partitions that are read last.
"""

import sys
from base64 import b64decode, b64encode
from typing import Any

import numpy as np
import orjson
from mixture import Floats, sld
from quixstreams import Application, State

MINUTE, LATENESS = 60_000, 10_000

Json = dict[str, Any]


def main(brokers: str, topic: str, output: str, partitions: int, prior: Floats) -> None:
    def pack(window: Json) -> Json:
        return {"start": window["start"], "rows": b64encode(np.array(window["value"], np.float32).tobytes()).decode()}

    def merge(part: Json, state: State[str, Any]) -> Json | None:
        count = state.get("parts", 0)
        state.set(str(count), part["rows"])
        state.set("parts", count + 1)
        if count + 1 < partitions:
            return None
        packed = b"".join(b64decode(state.get(str(number), "")) for number in range(partitions))
        for key in ("parts", *map(str, range(partitions))):
            state.delete(key)
        rows = np.frombuffer(packed, np.float32).reshape(-1, len(prior)).astype(np.float64, order="F")
        return {"start": part["start"], "events": len(rows), "sld": sld(rows, prior)}

    app = Application(
        brokers,
        consumer_group=output,
        auto_offset_reset="earliest",
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="WARNING",
    )
    events = app.dataframe(app.topic(topic, timestamp_extractor=lambda event, *_: event["ts"]))
    parts = events.apply(lambda event: event["scores"]).tumbling_window(MINUTE, LATENESS).collect().final().apply(pack)
    windows = parts.group_by(lambda part: str(part["start"]), name="start").apply(merge, stateful=True).filter(bool)
    windows.update(lambda window: print(orjson.dumps(window).decode(), flush=True)).to_topic(app.topic(output))
    app.run()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), np.array(sys.argv[5].split(","), dtype=np.float64))

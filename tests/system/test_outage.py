"""A broker that stops answering in the middle of a transaction. It is frozen, so its connections stay open."""

from contextlib import closing

from broker import Broker, running
from client import Kafka
from deployment import Deployment
from streams import MINUTE, draw, spread
from waiting import until


def test_a_hung_broker(tmp_path):
    broker, events = Broker(tmp_path / "kafka"), draw(2_000, span=4 * MINUTE)
    with running(broker) as address, closing(Deployment(Kafka(address), tmp_path)) as deployment:
        deployment.monitor(partitions=2)
        deployment.send(spread(events[:900], 2))
        staying, leaving = deployment.start(), deployment.start()
        deployment.await_events(900)
        until(lambda: deployment.kafka.members(f"{deployment.prefix}.m.ingest") == 2, "two members")
        staying.ready()

        broker.pause()
        leaving.process.terminate()
        assert leaving.exit_status() in (0, 1), "the stop has a deadline"
        until(lambda: staying.get("/readyz")[0] == 503, "readiness to turn red")

        broker.resume()
        deployment.send(spread(events[900:], 2))
        deployment.await_windows(deployment.replay(events))
        assert staying.ready().get("/healthz")[0] == 200

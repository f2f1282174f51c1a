"""State in Kafka: it may outgrow a message, and when it is damaged the daemon says so and never starts empty."""

import pytest

from client import Record
from daemon import priorwatch
from streams import MINUTE, draw, reference, rows
from waiting import until

# A stored record begins with "pw", its format version and a checksum.
DAMAGE = {
    "corrupt": ("m.state", b"head#0", lambda value: value[:-1] + bytes([value[-1] ^ 1]), "corrupt"),
    "newer": ("m.state", b"head#0", lambda value: b"pw\xff" + value[3:], "upgrade"),
    "lost": ("m.state", b"head#0", lambda _: None, "should have"),
    "corrupt setup": ("m.control", b"setup", lambda value: value[:10], "corrupt"),
}


def test_state_larger_than_a_message(deployment):
    events = draw(40_000, [1 / 26] * 26, source=rows("letter_lr", "pool"))
    deployment.monitor(reference=reference("letter_lr"), calibration="none")
    deployment.send(events[:30_000])
    first = deployment.start()
    deployment.await_events(30_000)
    first.stop()
    state = {record.key: record.value for record in deployment.tail("m.state").read_to_end()}
    assert sum(len(value or b"") for key, value in state.items() if key.startswith(b"pane/all/")) > 1 << 20

    deployment.send(events[30_000:])
    deployment.start()
    deployment.await_windows(deployment.replay(events))


@pytest.mark.parametrize("damage", DAMAGE)
def test_unusable_state_is_an_error_that_reset_cures(deployment, damage):
    name, key, spoil, said = DAMAGE[damage]
    events = draw(400, span=2 * MINUTE)
    deployment.monitor()
    deployment.send(events)
    first = deployment.start()
    deployment.await_events(400)
    first.stop()
    value = {record.key: record.value for record in deployment.tail(name).read_to_end()}[key]
    deployment.kafka.send(f"{deployment.prefix}.{name}", [Record(spoil(value), key=key)])
    published = len(deployment.tail("trend").read_to_end())

    second = deployment.start()
    assert second.exit_status() == 1
    for words in (said, f"{deployment.prefix}.{name}", "priorwatch reset"):
        assert words in second.log()
    assert len(deployment.tail("trend").read_to_end()) == published

    priorwatch("reset", "--config", deployment.write(), "--monitor", "m", "--yes")
    deployment.start()
    until(lambda: all(record["generation"] == 1 for record in deployment.windows().values()), "a new generation")
    deployment.await_windows(deployment.replay(events))

"""Setting a monitor up as a new user would: with the configuration that `priorwatch init` prints."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from client import Json
from daemon import priorwatch
from deployment import USUAL, Deployment


def onboard(deployment: Deployment, name: str, records: Iterable[Any], reference: Path, *flags: str) -> Json:
    """Fills a new topic and adds the monitor that `init` proposes, with the tests' windows and waits."""
    topic = deployment.topic(name)
    deployment.kafka.create(topic)
    deployment.kafka.send(topic, records)
    done = priorwatch("init", "--brokers", deployment.kafka.brokers, "--topic", topic, "--reference", reference, *flags)
    printed = tomllib.loads(done.stdout)
    assert printed["kafka"]["brokers"] == deployment.kafka.brokers
    (monitor,) = printed["monitors"].values()
    monitor |= {setting: USUAL[setting] for setting in ("windows", "lateness", "idle_after")}
    deployment.config["monitors"][name] = monitor
    if "registry" in printed:
        deployment.config["registry"] = printed["registry"]
    return dict(monitor)

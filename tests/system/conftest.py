"""Fixtures of the system tests, which drive the built binary against real Apache Kafka.

PRIORWATCH_BIN names the binary. PRIORWATCH_TEST_BROKERS names a running Kafka to use in place of a new one.
"""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from broker import Broker, running
from client import Kafka
from deployment import Deployment
from places import BINARY, DATA


@pytest.fixture(scope="session", autouse=True)
def prerequisites() -> None:
    assert BINARY.is_file(), f"{BINARY} is missing: run `cargo build --release`, or set PRIORWATCH_BIN"
    assert DATA.is_dir(), f"the score sets are missing from {DATA}"


@pytest.fixture(scope="session")
def kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kafka]:
    """Shared by all tests, so none may stop it. A test that must has a `Broker` of its own."""
    if brokers := os.environ.get("PRIORWATCH_TEST_BROKERS"):
        yield Kafka(brokers)
    else:
        with running(Broker(tmp_path_factory.mktemp("kafka"))) as brokers:
            yield Kafka(brokers)


@pytest.fixture
def deployment(kafka: Kafka, tmp_path: Path) -> Iterator[Deployment]:
    with closing(Deployment(kafka, tmp_path)) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def module_deployment(kafka: Kafka, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    """For a file whose tests are monitors of one daemon."""
    with closing(Deployment(kafka, tmp_path_factory.mktemp("deployment"))) as deployment:
        yield deployment

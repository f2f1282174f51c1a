"""TLS, mutual TLS, SASL/SCRAM and the least ACLs against a real broker. No secret is ever shown."""

import pytest

from broker import running
from client import Kafka
from daemon import priorwatch
from secure import SecureBroker, admit
from streams import MINUTE, draw
from waiting import until

PASSWORD, KEY_PASSWORD, WRONG = "correct-horse-7391", "battery-staple-4420", "mistyped-secret-9054"
EVENTS = draw(400, span=2 * MINUTE)
FROM_ENVIRONMENT = "PRIORWATCH__KAFKA__PROPERTIES__SASL_PASSWORD"
TOPICS = {
    "trend": "compact,delete",
    "shifts": "compact,delete",
    "rejected": "delete",
    "m.panes": "delete",
    "m.state": "compact",
    "m.control": "compact",
}


def least_rights(deployment):
    """What the docs list. With CREATE on the prefix's topics too, priorwatch makes them itself."""
    prefix = f"{deployment.prefix}."
    return [
        ("TOPIC", deployment.topic("m"), "READ"),
        ("TOPIC", prefix, "READ"),
        ("TOPIC", prefix, "WRITE"),
        ("GROUP", prefix, "READ"),
        ("TRANSACTIONAL_ID", prefix, "WRITE"),
    ]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    broker = SecureBroker(tmp_path_factory.mktemp("secure"), KEY_PASSWORD)
    with running(broker):
        yield broker


@pytest.fixture(scope="module")
def kafka(broker):
    return Kafka(broker.address)


def connect(deployment, broker, listener, properties=None):
    trust = {"security.protocol": "SSL", "ssl.ca.location": broker.folder / "ca.pem"}
    deployment.config["kafka"] |= {"brokers": broker.addresses[listener], "properties": trust | (properties or {})}
    deployment.monitor()
    deployment.send([*EVENTS, b"garbage"])


def log_in(deployment, broker, rights):
    login = {"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": deployment.prefix}
    connect(deployment, broker, "SCRAM", login)
    admit(deployment.kafka, deployment.prefix, PASSWORD, rights)


def keep_in_file(deployment, name, secret):
    (deployment.folder / "secret").write_text(f"{secret}\n")
    deployment.config["kafka"]["property_files"] = {name: "secret"}


def assert_discreet(*texts):
    assert not [secret for secret in (PASSWORD, KEY_PASSWORD, WRONG) for text in texts if secret in text]


def shown(daemon):
    paths = "/", "/metrics", "/healthz", "/readyz", "/api/monitors", "/api/series?monitor=m&window=1m"
    return *(daemon.get(path)[1] for path in paths), daemon.log()


def check(deployment, *more, env=None):
    done = priorwatch("check", "--config", deployment.write(), *more, status=None, env=env)
    assert_discreet(done.stdout, done.stderr)
    return done.returncode, done.stdout + done.stderr


def assert_works(deployment, env=None):
    status, report = check(deployment, env=env)
    assert status == 0, report
    daemon = deployment.start((env or {}) | {"RUST_LOG": "trace"})
    until(deployment.rejected, "the rejected record")
    deployment.await_events(len(EVENTS))
    assert_discreet(*shown(daemon))
    daemon.stop()


def test_tls(deployment, broker):
    connect(deployment, broker, "TLS")
    assert_works(deployment)


def test_a_broker_that_is_not_trusted_is_refused_with_the_cause(deployment, broker):
    connect(deployment, broker, "TLS", {"ssl.ca.location": broker.folder / "stranger.pem"})
    status, report = check(deployment)
    assert status != 0
    assert "certificate" in report


def test_mutual_tls(deployment, broker):
    files = {"ssl.certificate.location": broker.folder / "client.pem", "ssl.key.location": broker.folder / "client.key"}
    connect(deployment, broker, "MUTUAL", files)
    keep_in_file(deployment, "ssl.key.password", WRONG)
    assert check(deployment)[0] != 0
    keep_in_file(deployment, "ssl.key.password", KEY_PASSWORD)
    assert_works(deployment)


def test_scram_with_the_right_to_create_topics(deployment, broker):
    log_in(deployment, broker, [*least_rights(deployment), ("TOPIC", f"{deployment.prefix}.", "CREATE")])
    assert_works(deployment, {FROM_ENVIRONMENT: PASSWORD})


def test_the_least_rights_suffice_once_the_topics_exist(deployment, broker):
    log_in(deployment, broker, least_rights(deployment))
    keep_in_file(deployment, "sasl.password", PASSWORD)
    refused = deployment.start()
    assert refused.exit_status() == 2
    assert "cannot make the topic" in refused.log()

    for name, policy in TOPICS.items():
        deployment.kafka.create(f"{deployment.prefix}.{name}", settings={"cleanup.policy": policy})
    assert_works(deployment)
    priorwatch("reset", "--config", deployment.write(), "--monitor", "m", "--yes")
    deployment.start()
    until(lambda: any(record["generation"] == 1 for record in deployment.published()), "a new generation")


def test_a_wrong_password_is_explained_and_not_shown(deployment, broker):
    log_in(deployment, broker, least_rights(deployment))
    status, report = check(deployment, env={FROM_ENVIRONMENT: WRONG})
    assert status != 0
    assert "authentication" in report.lower()

    daemon = deployment.start({FROM_ENVIRONMENT: WRONG})
    until(lambda: "authentication" in daemon.log().lower(), "the cause in the log")
    assert daemon.get("/readyz")[0] != 200
    assert_discreet(*shown(daemon))


@pytest.mark.parametrize(
    "line",
    [f'"sasl.password" = "{WRONG}', f'"sasl.pasword" = "{WRONG}"', f'"sasl.password" = ["{WRONG}"]'],
    ids=["unclosed", "misspelt", "a list"],
)
def test_a_mistake_beside_a_secret_does_not_show_it(deployment, line):
    deployment.monitor()
    path = deployment.write()
    path.write_text(f"{path.read_text()}\n[kafka.properties]\n{line}\n")
    done = priorwatch("check", "--config", path, "--offline", status=2)
    assert_discreet(done.stdout, done.stderr)

"""Runs the commands and configurations that the compose file, the Helm chart and the systemd unit hold.

No container or service manager is involved: a folder stands for the root, and addresses become loopback ones.
"""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from broker import Broker, running
from client import Kafka
from daemon import Daemon, priorwatch
from places import BINARY, ROOT
from ports import free_port
from streams import reference
from waiting import until

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "priorwatch"
PASSWORD = "kept-in-a-secret"


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def services():
    return json.loads(output("docker-compose", "--file", DEPLOY / "compose.yml", "config", "--format=json"))["services"]


@pytest.fixture(scope="module")
def broker(services, tmp_path_factory):
    """Kafka with the compose file's settings. Its listener for the host asks for a password here."""
    node, guarded = Broker(tmp_path_factory.mktemp("kafka")), free_port()
    ports = {"9092": node.port, "9093": node.port + 1, "9094": guarded}
    for variable, value in services["kafka"]["environment"].items():
        local = re.sub(r"[\w.]*:(909\d)", lambda match: f"127.0.0.1:{ports[match[1]]}", value)
        name = variable.removeprefix("KAFKA_").lower().replace("_", ".")
        node.properties[name] = local.replace("HOST:PLAINTEXT", "HOST:SASL_PLAINTEXT")
    node.properties |= {
        "listener.name.host.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.host.plain.sasl.jaas.config": (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_priorwatch="{PASSWORD}";'
        ),
    }
    with running(node) as address:
        yield {"open": address, "guarded": f"127.0.0.1:{guarded}"}


@pytest.fixture(scope="module")
def feed(services, broker):
    """The compose file's feed. The other two deployments read its topic too."""
    command = [word.replace("kafka:9092", broker["open"]) for word in services["feed"]["command"]]
    process = subprocess.Popen([BINARY, *command], stdin=subprocess.DEVNULL)
    kafka = Kafka(broker["open"])
    try:
        until(lambda: process.poll() is not None or "scores" in kafka.topics(), "the feed's topic")
        assert process.poll() is None
        yield
        assert process.poll() is None
    finally:
        process.kill()
        process.wait()


def inside(root, path):
    place = root / Path(path).relative_to("/")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


@contextmanager
def started(root, arguments, env):
    *command, config = arguments
    assert command == ["run", "--config"]
    priorwatch("check", "--offline", "--config", inside(root, config), env=env)
    daemon = Daemon(inside(root, config), root / "daemon.log", env)
    try:
        yield daemon.ready()
        daemon.stop()
    finally:
        daemon.kill()
        print(daemon.log()[-6000:])


def await_events(daemon):
    until(lambda: daemon.metric("events_total") > 0 and daemon.metric("estimating") == 1, "events")
    assert daemon.metric("events_rejected_total") == 0


def test_compose(services, broker, feed, tmp_path):
    service = services["priorwatch"]
    for volume in service["volumes"]:
        shutil.copy(volume["source"], inside(tmp_path, volume["target"]))
    with started(tmp_path, service["command"], {"PRIORWATCH__KAFKA__BROKERS": broker["open"]}) as daemon:
        await_events(daemon)
        for window in ("5s", "1m/5s"):
            until(lambda w=window: len(daemon.samples("prevalence", window=w, class_="late")) > 1, "segments' shares")


def test_compose_mounts_exist_and_its_ports_are_on_loopback(services):
    for service in services.values():
        assert all(Path(volume["source"]).exists() for volume in service.get("volumes", []))
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def render(*flags):
    text = output("helm", "template", "demo", CHART, "--values", CHART / "example-values.yaml", *flags)
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text) if item}


def project(folder, files):
    """Writes a ConfigMap or Secret as the kubelet does: each update swaps one link to a new directory."""
    version = folder / f"..{len(list(folder.glob('..*')))}"
    version.mkdir(parents=True)
    (folder / "..next").symlink_to(version.name)
    for name, content in files.items():
        (version / name).write_bytes(content)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    os.replace(folder / "..next", folder / "..data")


def test_helm(broker, feed, tmp_path):
    properties = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "fetch.max.bytes": 4_000_000}
    kafka = {"brokers": broker["guarded"], "prefix": "helm", "properties": properties}
    (tmp_path / "values.yaml").write_text(yaml.safe_dump({"kafka": kafka}))
    objects = render("--values", tmp_path / "values.yaml")
    pod = objects["Deployment", "demo-priorwatch"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    toml = objects["ConfigMap", "demo-priorwatch"]["data"]["priorwatch.toml"]
    assert tomllib.loads(toml)["http"]["listen"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"

    sources = {
        "demo-priorwatch": {"priorwatch.toml": toml.replace('"/etc/', f'"{tmp_path}/etc/').encode()},
        "priorwatch-references": {"reference.parquet": reference().read_bytes()},
        "priorwatch-kafka": {"password": PASSWORD.encode()},
    }
    mounts = {mount["name"]: inside(tmp_path, mount["mountPath"]) for mount in container["volumeMounts"]}
    for volume in pod["volumes"]:
        source = volume["secret"]["secretName"] if "secret" in volume else volume["configMap"]["name"]
        project(mounts[volume["name"]], sources[source])

    with started(tmp_path, container["args"], {}) as daemon:
        await_events(daemon)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert daemon.get(container[probe]["httpGet"]["path"])[0] == 200
        assert daemon.get(objects["ServiceMonitor", "demo-priorwatch"]["spec"]["endpoints"][0]["path"])[0] == 200

        project(mounts["references"], {"reference.parquet": b"half a file"})
        daemon.await_metric("reference_broken", 1)
        project(mounts["references"], sources["priorwatch-references"])
        daemon.await_metric("reference_broken", 0)
    assert PASSWORD not in daemon.log()


def test_helm_ships_the_same_rules_and_dashboards():
    objects = render()
    rules = yaml.safe_load((DEPLOY / "prometheus" / "rules.yml").read_text())
    (overridden,) = [r for r in rules["groups"][0]["rules"] if r.get("record") == "priorwatch:threshold:rejected_share"]
    overridden["expr"] = "0.05"
    assert objects["PrometheusRule", "demo-priorwatch"]["spec"] == rules

    shipped = objects["ConfigMap", "demo-priorwatch-dashboards"]["data"]
    generated = (DEPLOY / "grafana" / "dashboards").glob("*.json")
    assert {name: json.loads(text) for name, text in shipped.items()} == {
        f"priorwatch-{path.name}": json.loads(path.read_text()) for path in generated
    }


def test_systemd(broker, feed, tmp_path):
    unit = configparser.ConfigParser()
    unit.read(DEPLOY / "systemd" / "priorwatch.service")
    _, *arguments = shlex.split(unit["Service"]["ExecStart"])
    config = inside(tmp_path, arguments[-1])
    shutil.copy(DEPLOY / "systemd" / "priorwatch.toml", config)
    env = {"PRIORWATCH__KAFKA__BROKERS": broker["open"], "PRIORWATCH__KAFKA__PREFIX": "systemd"}

    # A missing reference must not be restarted for ever.
    priorwatch(*arguments[:-1], config, env=env, status=int(unit["Service"]["RestartPreventExitStatus"]))
    shutil.copy(reference(), config.with_name("reference.parquet"))
    with started(tmp_path, arguments, env) as daemon:
        await_events(daemon)


def test_the_image_is_given_every_file_that_the_build_reads():
    lines = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    given = {line[1:] for line in lines if line.startswith("!")}
    read = {
        (source.parent / path).resolve()
        for source in (ROOT / "src").rglob("*.rs")
        for path in re.findall(r'include_(?:str|bytes)!\(\s*"([^"]+)"', source.read_text())
    }
    # Cargo refuses a manifest that declares a target whose file is missing.
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())
    folders = {"bench": "benches", "example": "examples", "test": "tests"}
    read |= {ROOT / target.get("path", folder) for kind, folder in folders.items() for target in manifest.get(kind, [])}
    read |= {ROOT / member for member in manifest.get("workspace", {}).get("members", [])}
    read |= set(ROOT.glob("build.rs"))
    assert {path.relative_to(ROOT).parts[0] for path in read} <= given

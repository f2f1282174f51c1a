"""The files in deploy/prometheus and deploy/grafana, against real Prometheus, Alertmanager and a daemon."""

import json
import re
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import yaml

from daemon import priorwatch, replay
from places import ROOT
from ports import free_port
from streams import EPOCH, HOUR, MINUTE, draw, reference, rows, write_lines
from waiting import until

PROMETHEUS = ROOT / "deploy" / "prometheus"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in (ROOT / "deploy/grafana/dashboards").glob("*.json")}
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
USUAL = float(rows("flights_stream", "reference").labels.mean())


@contextmanager
def server(folder, program, *arguments):
    """Runs Prometheus or Alertmanager, and gives its address."""
    address = f"127.0.0.1:{free_port()}"
    log = folder / f"{program}.log"
    with log.open("wb") as sink:
        process = subprocess.Popen([program, f"--web.listen-address={address}", *arguments], stdout=sink, stderr=sink)

    def ready():
        assert process.poll() is None, log.read_text()
        try:
            HTTP.open(f"http://{address}/-/ready", timeout=30).close()
        except OSError:
            return False
        return True

    try:
        until(ready, f"{program} to start")
        yield address
    finally:
        process.kill()
        process.wait()


@contextmanager
def webhook():
    """Gives its address, and the list to which it adds each alert that it is sent."""
    alerts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}/", alerts
        finally:
            listener.shutdown()


def alertmanager(folder, url):
    config = yaml.safe_load((PROMETHEUS / "alertmanager.yml").read_text())
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    config["receivers"][0]["webhook_configs"] = [{"url": url}]
    path = folder / "alertmanager.yml"
    path.write_text(yaml.safe_dump(config))
    flags = [f"--config.file={path}", f"--storage.path={folder}/alerts", "--cluster.listen-address="]
    return server(folder, "prometheus-alertmanager", *flags)


def prometheus(folder, config):
    path = folder / "prometheus.yml"
    path.write_text(yaml.safe_dump(config))
    flags = [f"--config.file={path}", f"--storage.tsdb.path={folder}/data", "--storage.tsdb.retention.time=100y"]
    return server(folder, "prometheus", *flags)


def ask(address, path, **parameters):
    try:
        with HTTP.open(f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}", timeout=30) as response:
            return json.load(response)["data"]
    except urllib.error.HTTPError as error:
        raise AssertionError(f"{parameters}: {error.read().decode()}") from None


def interpolate(text, variables):
    return re.sub(r"\$(\w+)", lambda match: variables[match[1]], text)


def pick(address, dashboard, monitor):
    """Fills the variables as Grafana does when the dashboard is opened for `monitor`."""
    variables = {"__range": "5m", "__rate_interval": "10s"}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            values = ask(address, f"label/{label}/values", **{"match[]": interpolate(series, variables)})
            assert values or "allValue" in variable, f"{variable['query']} offers nothing"
            if variable["includeAll"]:
                variables[variable["name"]] = variable.get("allValue") or "|".join(values)
            else:
                wanted = monitor if label == "monitor" else variable.get("current", {}).get("value", values[0])
                assert wanted in values
                variables[variable["name"]] = wanted
    return variables


def queries(dashboard):
    panels = [target for panel in dashboard["panels"] for target in panel["targets"]]
    return panels + dashboard["annotations"].get("list", [])


def has_data(address, query, variables, start, end, step):
    expr = interpolate(query["expr"], variables)
    if query.get("instant"):
        return bool(ask(address, "query", query=expr, time=end)["result"])
    return bool(ask(address, "query_range", query=expr, start=start, end=end, step=step)["result"])


class Feed:
    """Plays event time a minute after another into one monitor."""

    def __init__(self, deployment, monitor):
        self.deployment, self.monitor, self.now = deployment, monitor, EPOCH
        # With no idleness, only events move the monitor's clock, however slow the machine is.
        deployment.monitor(monitor, baseline="reference", segments=["region"], idle_after="1h")

    def play(self, minutes, late, **fixed):
        events = draw(400 * minutes, (1 - late, late), start=self.now, span=minutes * MINUTE)
        self.deployment.send([b"not an event", *(event | fixed for event in events)], self.monitor)
        self.now += minutes * MINUTE


@pytest.fixture(scope="module")
def stack(module_deployment):
    """The shipped configurations, with other addresses and shorter intervals. The rules are unchanged."""
    folder = module_deployment.folder
    feeds = {name: Feed(module_deployment, name) for name in ("surging", "shifted", "broken")}
    # Only a monitor with an audit topic has the metrics of one.
    audits = module_deployment.topic("audits")
    module_deployment.kafka.create(audits)
    module_deployment.config["monitors"]["broken"]["audit_topic"] = audits
    daemon = module_deployment.start()
    with ExitStack() as running:
        url, alerts = running.enter_context(webhook())
        config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [daemon.address]}]
        notified = running.enter_context(alertmanager(folder, url))
        config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [notified]}]
        address = running.enter_context(prometheus(folder, config))
        daemon.ready()
        for feed in feeds.values():
            feed.play(60, USUAL)
        steady = {"query": "count(priorwatch_window_end_timestamp_seconds{segment='all'})"}
        until(lambda: [r["value"][1] for r in ask(address, "query", **steady)["result"]] == ["3"], "a scrape")
        yield SimpleNamespace(prometheus=address, daemon=daemon, alerts=alerts, **feeds)


def notices(stack, **labels):
    return [alert for alert in stack.alerts if labels.items() <= alert["labels"].items()]


def test_a_shift_reaches_the_webhook_and_so_does_its_end(stack):
    def whole():
        return notices(stack, monitor="surging", segment="all")

    assert not whole()
    stack.surging.play(15, 0.6)
    firing = until(whole, "the alert")[0]
    assert firing["status"] == "firing"
    assert firing["labels"]["alertname"] == "PriorwatchPriorShift"
    assert (firing["labels"]["class"], firing["labels"]["direction"]) in {("late", "up"), ("on_time", "down")}
    assert "instance" not in firing["labels"]
    assert re.fullmatch(r"The trend is [\d.]+%; the baseline is [\d.]+%\.", firing["annotations"]["description"])

    stack.surging.play(90, USUAL)
    until(lambda: whole()[-1]["status"] == "resolved", lambda: f"the resolution, not {whole()}")
    assert {alert["fingerprint"] for alert in whole()} == {firing["fingerprint"]}


@pytest.fixture(scope="module")
def trouble(stack):
    """A prior shift and changed scores that both last, so that every panel has something to show."""
    stack.shifted.play(15, 0.6)
    stack.broken.play(60, USUAL, scores=[0.4, 0.6])
    return stack


def test_changed_scores_reach_the_webhook(trouble):
    until(lambda: notices(trouble, alertname="PriorwatchScoresChanged", monitor="broken"), "the alert")


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_every_query_of_a_dashboard_has_data(trouble, name):
    address, dashboard = trouble.prometheus, DASHBOARDS[name]
    empty = queries(dashboard)

    def all_answered():
        trouble.shifted.deployment.send([b"not an event"], "shifted")
        for monitor in ("shifted", "broken"):
            variables, now = pick(address, dashboard, monitor), time.time()
            empty[:] = [query for query in empty if not has_data(address, query, variables, now - 300, now, 1)]
        return not empty

    until(all_answered, lambda: f"data for {[query['expr'] for query in empty]}")


def test_every_metric_that_the_rules_read_is_exported(stack):
    # Only a window with a doubt has a flag, and this region has few events.
    stack.broken.deployment.send([draw(1, start=stack.broken.now)[0] | {"region": "rare"}], "broken")
    stack.broken.play(2, USUAL)
    (group,) = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())["groups"]
    read = {name for rule in group["rules"] for name in re.findall(r"(?<!:)\bpriorwatch_\w+", rule["expr"])}
    until(lambda: read <= set(ask(stack.prometheus, "label/__name__/values")), f"Prometheus to have all of {read}")
    (group,) = ask(stack.prometheus, "rules")["groups"]
    assert [rule for rule in group["rules"] if rule["health"] == "err"] == []


def test_a_replay_becomes_history_in_prometheus(tmp_path):
    events = write_lines(tmp_path / "events.jsonl", draw(6_000, span=HOUR))
    arguments = [events, "--reference", reference(), "--window", "5m", "--window", "15m/5m", "--segment", "region"]
    history = tmp_path / "history.om"
    history.write_text(priorwatch("replay", *arguments, "--format", "openmetrics").stdout)
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", history, tmp_path / "data"], check=True)

    windows = [window for window in replay(*arguments) if not window["segment"] and window["window"] == "5m"]
    start, end = EPOCH // 1000, (EPOCH + HOUR) // 1000
    with prometheus(tmp_path, {}) as address:
        late = 'priorwatch_prevalence{window="5m",segment="all",class="late"}[2h]'
        (series,) = ask(address, "query", query=late, time=end)["result"]
        assert [at for at, _ in series["values"]] == list(range(start + 300, end + 1, 300))
        expected = [window["prevalence"]["late"] for window in windows]
        assert [float(value) for _, value in series["values"]] == pytest.approx(expected, abs=1e-5)

        dashboard = DASHBOARDS["prevalence"]
        variables = pick(address, dashboard, windows[0]["monitor"])
        (band,) = [panel for panel in dashboard["panels"] if panel.get("repeat")]
        drawn = {q["legendFormat"] for q in band["targets"] if has_data(address, q, variables, start, end, 60)}
        assert drawn >= {"prevalence", "lower", "upper", "trend", "naive count"}

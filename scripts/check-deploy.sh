#!/usr/bin/env bash
# Checks everything under deploy/ that can be checked without running it. A missing tool is a failure.
# python3 needs the packages in deploy/grafana/requirements.txt.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/../deploy"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "check-deploy: $1" >&2
  exit 1
}

for tool in promtool amtool docker-compose helm systemd-analyze python3; do
  command -v "$tool" >/dev/null || fail "$tool is not on PATH"
done

echo "== Prometheus and Alertmanager"
promtool check config --lint-fatal prometheus/prometheus.yml
promtool test rules prometheus/rules.test.yml
amtool check-config prometheus/alertmanager.yml
sed -n 's/^ *- alert: //p' prometheus/rules.yml | while read -r alert; do
  grep -q "^ *- alertname: $alert$" prometheus/rules.test.yml || fail "$alert has no test in which it fires"
  grep -q "{alertname: $alert," prometheus/rules.test.yml || fail "$alert has no test in which it is silent"
  grep -qx "## $alert" ../docs/runbook.md || fail "$alert has no entry in docs/runbook.md"
done

echo "== Grafana"
python3 grafana/generate.py "$scratch/dashboards"
diff -ru grafana/dashboards "$scratch/dashboards" || fail "the dashboards are stale; run deploy/grafana/generate.py"

echo "== Compose"
docker-compose --file compose.yml config --quiet

echo "== Helm"
chart=helm/priorwatch
helm lint --strict "$chart" --values "$chart/example-values.yaml"
helm template "$chart" --set image.repository=i,kafka.brokers=b,config=c >/dev/null
helm template "$chart" --values "$chart/example-values.yaml" --output-dir "$scratch"
sed '1,/^spec:/d' "$scratch/priorwatch/templates/prometheusrule.yaml" >"$scratch/rules.yml"
promtool check rules --lint-fatal "$scratch/rules.yml"

echo "== systemd"
# verify wants the program to be installed, and only warns of a key that it does not know.
sed 's|/usr/local/bin/priorwatch|/bin/true|' systemd/priorwatch.service >"$scratch/priorwatch.service"
complaints=$(systemd-analyze verify --recursive-errors=no "$scratch/priorwatch.service" 2>&1) || fail "$complaints"
[[ -z $complaints ]] || fail "$complaints"

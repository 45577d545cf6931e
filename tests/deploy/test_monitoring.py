import json
import re

import pytest
import yaml

from douse.workers.observe import metrics
from support.manifests import CHART, output
from support.tools import require

ALERTS = CHART / "files/alerts.yaml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
PANELS = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_count", "_sum"]}

RULINGS = 'douse_desk_rulings{{name="{}",period="{}",decision="{}",instance="{}"}}'.format

# A minute apart, in Prometheus's notation: start+step x times.
HEALTHY = {
    "douse_lag{}": "50x30",
    'douse_stage_seconds_count{stage="publish"}': "0+600x30",
    'douse_waiting{service="redis"}': "0x30",
    'douse_delay_seconds_bucket{le="60.0"}': "0+6000x30",
    'douse_delay_seconds_bucket{le="600.0"}': "0+6000x30",
    'douse_delay_seconds_bucket{le="+Inf"}': "0+6000x30",
    'douse_degraded_total{part="model"}': "7x30",
    "douse_shedding{}": "1x10 0x20",
    "douse_dead_letters_total{}": "3x30",
    "douse_rules_stale{}": "0x30",
    'douse_offset_resets_total{cause="deleted"}': "1x30",
    'douse_comments_total{action="allow"}': "0+5700x30",
    'douse_comments_total{action="block"}': "0+300x30",
    'douse_http_requests_total{route="/v1/moderate",status="200"}': "0+600x30",
    'douse_http_requests_total{route="/v1/moderate",status="429"}': "0+1x30",
    "douse_desk_oldest_seconds{}": "3600x30",
    'douse_desk_dropped{cause="overflow"}': "0x30",
    "douse_desk_undelivered_seconds{}": "1x30",
    # From two servers. The rare rule's rise rests on too few rulings.
    **{
        RULINGS(name, period, decision, server): f"{count}x30"
        for name, recent in (("usual", (60, 40)), ("rare", (2, 18)))
        for period, counts in (("earlier", (700, 300)), ("recent", recent))
        for decision, count in zip(("uphold", "pardon"), counts, strict=True)
        for server in "ab"
    },
}
FAULTS = {
    "DouseDeskBacklog": ("douse_desk_oldest_seconds{}", "90000x30"),
    "DouseDeskDropping": ('douse_desk_dropped{cause="overflow"}', "1x30"),
    "DouseRulingsStuck": ("douse_desk_undelivered_seconds{}", "0+60x30"),
    "DouseOverturnsRising": (RULINGS("usual", "recent", "pardon", "a"), "90x30"),
    "DouseWorkersGone": ("douse_lag{}", "50x5 stale"),
    "DouseStalled": ('douse_stage_seconds_count{stage="publish"}', "600x30"),
    "DouseWaiting": ('douse_waiting{service="redis"}', "1x30"),
    "DouseVerdictsLate": ('douse_delay_seconds_bucket{le="60.0"}', "0+5000x30"),
    "DouseDegraded": ('douse_degraded_total{part="model"}', "0+5x30"),
    "DouseShedding": ("douse_shedding{}", "0x27 1 0 0"),
    "DouseDeadLetters": ("douse_dead_letters_total{}", "3x25 4x5"),
    "DouseRecordsLost": ('douse_offset_resets_total{cause="deleted"}', "_x25 1x5"),
    "DouseBlocksSurge": ('douse_comments_total{action="block"}', "0+4000x30"),
    "DouseRulesStale": ("douse_rules_stale{}", "1x30"),
    "DouseHttpRefusing": (
        'douse_http_requests_total{route="/v1alpha1/comments:analyze",status="400"}',
        "0+5x30",
    ),
    "DouseHttpFailing": ('douse_http_requests_total{route="/v1/moderate",status="429"}', "0+60x30"),
}


def declared_labels():
    """Each series that douse exports, with the names of its labels."""
    series = {}
    for metric in vars(metrics).values():
        if (
            hasattr(metric, "collect")
            and not isinstance(metric, type)
            and metric is not metrics.REGISTRY
        ):
            [family] = metric.collect()
            names = getattr(metric, "_labelnames", None) or getattr(metric, "_labels", ())
            for suffix in SUFFIXES[family.type]:
                series[family.name + suffix] = {*names, *(["le"] if suffix == "_bucket" else [])}
    return series


@pytest.mark.parametrize("query", [*QUERIES, *(rule["expr"] for rule in RULES.values())])
def test_every_metric_and_label_in_a_query_exists(query):
    # The client library's own, on Linux.
    exported = declared_labels() | {"process_resident_memory_bytes": set()}
    names = re.findall(r"\b(?:douse|process)_\w+", query)
    assert names
    assert set(names) <= set(exported)
    grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
    labels = {*grouped, *re.findall(r"(\w+)=~?\"", query)} - {"job", "instance"}
    assert labels <= set().union(*(exported[name] for name in names))


def test_alerts_and_dashboard_queries_parse(tmp_path):
    rules = [
        {"record": f"panel_{number}", "expr": query.replace("$__rate_interval", "5m")}
        for number, query in enumerate(QUERIES)
    ]
    (tmp_path / "panels.yaml").write_text(json.dumps({"groups": [{"name": "p", "rules": rules}]}))
    output(require("promtool"), "check", "rules", ALERTS, tmp_path / "panels.yaml")


def test_each_fault_fires_its_alert_alone_and_health_fires_none(tmp_path):
    assert set(FAULTS) == set(RULES)

    def case(series, alerts):
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "30m", "exp_samples": firing}],
        }

    cases = [case(HEALTHY, [])]
    cases += [case(HEALTHY | dict([fault]), [alert]) for alert, fault in FAULTS.items()]
    (tmp_path / "cases.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": cases}))
    output(require("promtool"), "test", "rules", tmp_path / "cases.yaml")

import json
from importlib.metadata import version

import pytest
import yaml

from douse.schemas.environment import settings_from
from douse.workers.core.rules.loading import EXAMPLE
from support.manifests import CHART, container, output, pod_environment, render_chart
from support.tools import require

EVERYTHING = """
settings:
  DOUSE_NAMESPACE: shadow
  DOUSE_TOPICS__COMMENTS: posts
  DOUSE_KAFKA__SASL_MECHANISM: SCRAM-SHA-512
  DOUSE_KAFKA__USERNAME: douse
secrets: {DOUSE_KAFKA__PASSWORD: 'p"w: #1', DOUSE_HTTP__API_KEY: key}
kafkaTls: {secret: certificates, clientCertificate: true}
volumes: [{name: models, persistentVolumeClaim: {claimName: models}}]
volumeMounts: [{name: models, mountPath: /models}]
rules: "# None yet."
worker: {gpu: true}
serve: {enabled: true}
keda: {enabled: true, lagPerReplica: 1000000}
monitoring: {enabled: true, labels: {release: prometheus}}
"""


@pytest.fixture(scope="module")
def everything():
    return render_chart(EVERYTHING)


@pytest.mark.parametrize("values", ["", EVERYTHING], ids=["defaults", "everything"])
def test_the_chart_lints(values):
    output(require("helm"), "lint", "--strict", CHART, "--values", "-", input=values)


def test_by_default_it_runs_this_versions_worker():
    objects = render_chart()
    assert set(objects) == {("ConfigMap", "douse"), ("Deployment", "douse-worker")}
    assert container(objects, "worker")["image"] == f"douse:{version('douse')}"


def test_one_setting_turns_the_desk_on_for_the_workers_and_the_server():
    objects = render_chart("""
        settings: {DOUSE_DESK__ENABLED: true}
        secrets: {DOUSE_HTTP__API_KEY: key}
        serve: {enabled: true}
    """)
    for command in ("worker", "serve"):
        settings = settings_from(pod_environment(objects, command))
        assert settings.desk.enabled and settings.kafka.brokers == "kafka:9092"


def test_rules_are_mounted_whole_and_an_edit_restarts_no_pod():
    text = EXAMPLE.read_text() + "# <ü> & 🖕\n"
    objects, edited = (render_chart(yaml.safe_dump({"rules": r})) for r in (text, "# None."))
    assert objects["ConfigMap", "douse-rules"]["data"] == {"rules.toml": text}
    pod = objects["Deployment", "douse-worker"]["spec"]["template"]
    assert pod == edited["Deployment", "douse-worker"]["spec"]["template"]
    assert {"name": "rules", "configMap": {"name": "douse-rules"}} in pod["spec"]["volumes"]
    [mount] = [m for m in container(objects, "worker")["volumeMounts"] if m["name"] == "rules"]
    assert "subPath" not in mount
    assert pod_environment(objects, "worker")["DOUSE_RULES"] == f"{mount['mountPath']}/rules.toml"


def test_values_reach_the_settings_as_people_type_them():
    objects = render_chart("""
        settings:
          DOUSE_BLOCK__TOXIC: off
          DOUSE_REVIEW__THREAT: 0.25
          DOUSE_COMMUNITIES__sports-talk__REVIEW__TOXIC: 1
          DOUSE_KAFKA__MAX_BATCH: 2000000
          DOUSE_HTML: yes
          DOUSE_OUTPUT__TEXT: false
          DOUSE_MODEL:
        secrets: {DOUSE_REDIS__URL: "rediss://:pw@cache/1"}
    """)
    settings = settings_from(pod_environment(objects, "worker"))
    assert (settings.block, settings.review) == ({"toxic": None}, {"threat": 0.25})
    assert settings.communities["sports-talk"].review == {"toxic": 1}
    assert (settings.kafka.max_batch, settings.html, settings.output.text) == (2e6, True, False)
    assert settings.redis.url.get_secret_value() == "rediss://:pw@cache/1"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("serve: {enabled: true}", "needs a key"),
        ("settings: {DOUSE_KAFKA__PASSWORD: pw}", "holds a secret"),
        ("settings: {DOUSE_REDIS__URL: 'redis://:pw@cache'}", "holds a secret"),
        ("worker: {replicaCount: 3}", "replicaCount"),
        ("{keda: {enabled: true}, settings: {DOUSE_KAFKA__SASL_MECHANISM: PLAIN}}", "SASL needs"),
    ],
)
def test_mistakes_stop_the_install(values, cause):
    with pytest.raises(AssertionError, match=cause):
        render_chart(values)


def test_a_change_of_settings_or_secrets_restarts_the_pods():
    def annotations(values):
        template = render_chart(values)["Deployment", "douse-worker"]["spec"]["template"]
        return json.dumps(template["metadata"]["annotations"])

    changes = ["", "settings: {DOUSE_THREADS: 2}", "secrets: {DOUSE_KAFKA__PASSWORD: a}"]
    assert len(set(map(annotations, changes))) == 3


def test_only_the_component_that_asks_gets_a_gpu(everything):
    limits = container(everything, "worker")["resources"]["limits"]
    assert limits == {"memory": "6Gi", "nvidia.com/gpu": 1}
    assert pod_environment(everything, "worker")["DOUSE_DEVICE"] == "cuda"
    assert container(everything, "serve")["resources"]["limits"] == {"memory": "2Gi"}


@pytest.mark.parametrize("values", ["keda: {enabled: true}", EVERYTHING], ids=["plain", "shadow"])
def test_keda_watches_the_group_and_topic_that_the_worker_uses(values):
    objects = render_chart(values)
    variables = pod_environment(objects, "worker")
    settings = settings_from({k: v for k, v in variables.items() if not k.endswith("_FILE")})
    scaler = objects["ScaledObject", "douse"]["spec"]
    watched = scaler["triggers"][0]["metadata"]
    assert watched["consumerGroup"] == settings.group
    assert watched["topic"] == settings.topic_names.comments
    assert watched["bootstrapServers"] == settings.kafka.brokers
    assert watched["offsetResetPolicy"] == settings.kafka.start
    assert watched["lagThreshold"].isdigit()
    assert "replicas" not in objects["Deployment", scaler["scaleTargetRef"]["name"]]["spec"]


def test_keda_gets_the_workers_credentials(everything):
    watched = everything["ScaledObject", "douse"]["spec"]["triggers"][0]["metadata"]
    assert (watched["sasl"], watched["tls"]) == ("scram_sha512", "enable")
    spec = everything["TriggerAuthentication", "douse"]["spec"]
    [user], [password, *files] = spec["configMapTargetRef"], spec["secretTargetRef"]
    assert everything["ConfigMap", user["name"]]["data"][user["key"]] == "douse"
    assert password["key"] in everything["Secret", password["name"]]["data"]
    assert [file["parameter"] for file in files] == ["ca", "cert", "key"]
    assert pod_environment(everything, "worker")["DOUSE_KAFKA__PASSWORD"] == 'p"w: #1'


def test_the_service_selects_only_the_http_pods(everything):
    def is_selected(command):
        labels = everything["Deployment", f"douse-{command}"]["spec"]["template"]["metadata"][
            "labels"
        ]
        return everything["Service", "douse"]["spec"]["selector"].items() <= labels.items()

    assert (is_selected("serve"), is_selected("worker")) == (True, False)


def test_the_alerts_and_the_dashboard_are_installed_whole(everything):
    alerts = yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert everything["PrometheusRule", "douse"]["spec"] == alerts
    dashboard = everything["ConfigMap", "douse-dashboard"]["data"]["douse.json"]
    assert dashboard == (CHART / "files/dashboard.json").read_text()

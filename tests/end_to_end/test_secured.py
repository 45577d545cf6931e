"""TLS, SASL and ACLs, against the real servers."""

import subprocess
import time

import pytest

from douse.workers.stream import admin
from support.deployment import Deployment
from support.scripted import SCRIPTED_WORKER
from support.servers import KafkaServer, RedisServer
from support.token_server import TokenServer
from support.tools import free_port, require

PASSWORD = "hunter2-secret"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A certificate for 127.0.0.1 that is its own authority, and serves both ends."""
    folder = tmp_path_factory.mktemp("pem")
    subprocess.run(
        [require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=douse"]
        + ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    (folder / "both").write_text((folder / "key").read_text() + (folder / "cert").read_text())
    return folder


@pytest.fixture(scope="module")
def secured(tmp_path_factory, pem):
    require("java"), require("mvn")
    module = "org.apache.kafka.common.security"
    config = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem / "both",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pem / "cert",
        "listener.name.mutual.ssl.client.auth": "required",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=douse;User:douse",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        # Kafka's own validator of unsigned tokens. It checks their subject, scope and expiry.
        "listener.name.oauth.oauthbearer.sasl.jaas.config": (
            f"{module}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
        ),
        "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,
    }
    for listener in ("sasl", "sasltls"):
        config[f"listener.name.{listener}.plain.sasl.jaas.config"] = (
            f'{module}.plain.PlainLoginModule required user_douse="{PASSWORD}" '
            f'user_guest="{PASSWORD}";'
        )
        for bits in (256, 512):
            config[f"listener.name.{listener}.scram-sha-{bits}.sasl.jaas.config"] = (
                f"{module}.scram.ScramLoginModule required;"
            )
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
    listeners["OAUTH"] = "SASL_SSL"
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=douse,password={PASSWORD}]" for n in (256, 512)]
    with KafkaServer(tmp_path_factory.mktemp("secured"), listeners, config, users) as server:
        yield server


def kafka_env(secured, pem, listener, mechanism=None, **more):
    values = {"BROKERS": secured.addresses[listener]}
    if listener != "SASL":
        values["CA_FILE"] = pem / "cert"
    if listener == "MUTUAL":
        values |= {"CERT_FILE": pem / "cert", "KEY_FILE": pem / "key"}
    if mechanism:
        values |= {"SASL_MECHANISM": mechanism, "USERNAME": "douse", "PASSWORD": PASSWORD}
    return {f"DOUSE_KAFKA__{name}": str(value) for name, value in (values | more).items()}


def assert_it_moderates(deployment, env):
    worker = deployment.start_worker(SCRIPTED_WORKER, **env, DOUSE_LOG__LEVEL="debug")
    worker.wait_until_ready()
    deployment.produce([{"id": 1, "text": "threat=0.95", "author_id": "ann"}])
    assert deployment.read("results", 1)[0]["author"]["level"] == "warn"
    deployment.drain()
    assert PASSWORD not in worker.log


def assert_refused(result, words):
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert words in line and "wrong-secret" not in line and PASSWORD not in line


@pytest.mark.parametrize(
    "access",
    [
        ("TLS",),
        ("MUTUAL",),
        ("SASL", "PLAIN"),
        ("SASL", "SCRAM-SHA-256"),
        ("SASLTLS", "SCRAM-SHA-512"),
    ],
    ids="+".join,
)
def test_kafka(secured, pem, redis_url, tmp_path, access):
    with Deployment(secured, redis_url, tmp_path) as deployment:
        assert_it_moderates(deployment, kafka_env(secured, pem, *access))


def oauth_env(secured, pem, tokens, **more):
    values = {"TOKEN_URL": tokens.url, "SCOPE": "kafka", "SASL_EXTENSIONS": "pool=p-1"}
    return kafka_env(secured, pem, "OAUTH", "OAUTHBEARER", **values | more)


def test_oauth_outlasts_its_tokens_and_their_provider(secured, pem, redis_url, tmp_path, douse):
    with (
        TokenServer("douse", PASSWORD, lifetime=10) as tokens,
        Deployment(secured, redis_url, tmp_path) as deployment,
    ):
        env = oauth_env(secured, pem, tokens)
        assert_it_moderates(deployment, env)
        [worker] = deployment.workers
        tokens.is_down = True
        time.sleep(tokens.lifetime)
        deployment.produce([{"id": 2, "text": "fine"}])
        worker.wait_for_log("no token from DOUSE_KAFKA__TOKEN_URL: it answered 503")
        assert len(deployment.records("results")) == 1
        tokens.is_down = False
        assert {verdict["id"] for verdict in deployment.read("results", 2)} == {"1", "2"}
        # The client that watches the topics' ids has outlasted them too.
        deployment.delete_topic("decisions")
        deployment.create_topics()
        worker.wait_for_log("deleted and created again")
        assert not any(token in worker.log for token in tokens.issued)

        tokens.lifetime, tokens.issued = 600, []
        for command in (["status"], ["tail", "--no-follow"], ["redrive"]):
            result = douse(*command, env=deployment.env | env)
            assert result.returncode == 0, result.stderr
        assert len(tokens.issued) <= 4, "one for each process, the worker included"


def test_a_wrong_oauth_secret_scope_or_address_gets_one_line(secured, pem, redis_url, douse):
    with TokenServer("douse", PASSWORD) as tokens:
        for wrong, words in [
            ({"PASSWORD": "wrong-secret"}, "answered 401"),
            ({"TOKEN_URL": tokens.url + "/page"}, "no access_token"),
            ({"SCOPE": "other"}, "Authentication"),
        ]:
            env = oauth_env(secured, pem, tokens, **wrong) | {"DOUSE_REDIS__URL": redis_url}
            assert_refused(douse("worker", env=env), words)


def test_a_worker_that_may_not_create_topics_runs_on_existing_ones(
    secured, pem, redis_url, tmp_path, douse
):
    from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

    env = kafka_env(secured, pem, "SASL", "PLAIN", USERNAME="guest")
    grants = [(ResourceType.TOPIC, ACLOperation.READ), (ResourceType.TOPIC, ACLOperation.WRITE)]
    grants.append((ResourceType.GROUP, ACLOperation.READ))
    with Deployment(secured, redis_url, tmp_path) as deployment:
        with admin.connected(admin.KafkaAdminClient, deployment.settings) as client:
            client.create_acls(
                [
                    ACL(
                        "User:guest", "*", action, ACLPermissionType.ALLOW, ResourcePattern(on, "*")
                    )
                    for on, action in grants
                ]
            )
        assert_refused(douse("worker", env=deployment.env | env), "create these topics")
        assert_it_moderates(deployment.create_topics(), env)


def test_a_wrong_address_password_or_certificate_gets_one_line(secured, pem, redis_url, douse):
    nobody = f"127.0.0.1:{free_port()}"
    for env, words in [
        ({"DOUSE_KAFKA__BROKERS": nobody}, f"Kafka at {nobody}"),
        (kafka_env(secured, pem, "SASL", "PLAIN", PASSWORD="wrong-secret"), "Authentication"),
        (kafka_env(secured, pem, "TLS", CA_FILE="", TLS="true"), "certificate"),
        ({"DOUSE_REDIS__URL": f"redis://:wrong-secret@{nobody}"}, f"Redis at redis://***@{nobody}"),
    ]:
        assert_refused(douse("worker", env={"DOUSE_REDIS__URL": redis_url} | env), words)


def test_redis_with_tls_and_an_acl_user(deployment, pem, douse):
    require("redis-server")
    port = free_port()
    tls = ["--tls-port", port, "--tls-cert-file", pem / "cert", "--tls-key-file", pem / "key"]
    user = ["--user", "douse", "on", f">{PASSWORD}", "~douse:*", "+@all", "-@dangerous"]
    with RedisServer(deployment.folder / "redis", *tls, "--tls-auth-clients", "no", *user):
        url = f"rediss://douse:{PASSWORD}@127.0.0.1:{port}/0?ssl_ca_certs={pem / 'cert'}"
        assert_it_moderates(deployment, {"DOUSE_REDIS__URL": url})
        wrong = {"DOUSE_REDIS__URL": url.replace(PASSWORD, "wrong-secret")}
        assert_refused(douse("worker", env=deployment.env | wrong), "password")

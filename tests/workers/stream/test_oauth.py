import base64
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from douse.schemas.errors import UserError
from douse.schemas.settings import Kafka
from douse.workers.stream import oauth
from douse.workers.stream.connection import client_options
from support.token_server import TokenServer


def test_a_token_is_renewed_early_and_used_until_it_expires(monkeypatch):
    clock = SimpleNamespace(now=1000, time=lambda: clock.now)
    monkeypatch.setattr(oauth, "time", clock)
    with TokenServer("an:id", "a+secret %", lifetime=100) as server:
        provider = oauth.TokenProvider(
            Kafka(
                sasl_mechanism="OAUTHBEARER",
                username="an:id",
                password="a+secret %",
                token_url=server.url,
                sasl_extensions="logicalCluster=lkc-1,identityPoolId=pool-1",
            )
        )
        assert provider.extensions() == {"logicalCluster": "lkc-1", "identityPoolId": "pool-1"}
        for clock.now, issued in [(1000, 1), (1049, 1), (1051, 2)]:
            assert [provider.token()] == server.issued[issued - 1 :]
        server.is_down, clock.now = True, 1150
        assert provider.token() == server.issued[-1]
        clock.now = 1152
        with pytest.raises(UserError, match="answered 503"):
            provider.token()


def test_msk_gets_a_signed_token_over_tls(monkeypatch, tmp_path):
    pytest.importorskip("aws_msk_iam_sasl_signer")
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "AKIDDUMMY",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": tmp_path / "none",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "none",
    }.items():
        monkeypatch.setenv(name, str(value))
    options = client_options(Kafka(sasl_mechanism="AWS_MSK_IAM", aws_region="eu-west-1"))
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    token = options["sasl_oauth_token_provider"].token()
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query)
    assert query["Action"] == ["kafka-cluster:Connect"]
    assert query["X-Amz-Credential"][0].split("/")[::2] == [
        "AKIDDUMMY",
        "eu-west-1",
        "aws4_request",
    ]

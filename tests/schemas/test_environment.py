import re
from pathlib import Path

import pytest

from douse.schemas.environment import as_variables, load_settings, settings_from
from douse.schemas.errors import UserError
from douse.schemas.settings import Settings


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("DOUSE_BLOCK__THRAET", "0.9", "Did you mean DOUSE_BLOCK__THREAT?"),
        ("DOUSE_BLOCK_THREAT", "0.9", "Did you mean DOUSE_BLOCK__THREAT?"),
        ("DOUSE_HTTP_PORT", "8080", "Did you mean DOUSE_HTTP__PORT?"),
        ("DOUSE_COMMUNITIES__tv__REVEIW__INSULT", "1", "DOUSE_COMMUNITIES__tv__REVIEW__INSULT?"),
        ("DOUSE_BLOCK__THREAT", "nan", "DOUSE_BLOCK__THREAT: "),
        ("DOUSE_BLOCK__THREAT", "90", "DOUSE_BLOCK__THREAT: "),
        ("DOUSE_COMMUNITIES__tv__BLOCK__TOXIC", "0,9", "DOUSE_COMMUNITIES__tv__BLOCK__TOXIC: "),
        ("DOUSE_ESCALATION__WINDOW", "30", "needs a number and a unit"),
        ("DOUSE_ESCALATION__WARN", "inf", "DOUSE_ESCALATION__WARN: "),
        ("DOUSE_ESCALATION__WARN", "50", "DOUSE_ESCALATION__*: WARN (50.0)"),
        ("DOUSE_KAFKA__BROKERS", "kafka://k:9092", "HOST:PORT"),
        ("DOUSE_KAFKA__PASSWORD", "s3cret", "go together"),
        ("DOUSE_REDIS__URL", "s3cret@host", "redis://"),
        ("DOUSE_TOPICS__RESULTS", "comments", "a name of its own"),
    ],
)
def test_a_mistake_is_named(name, value, message):
    with pytest.raises(UserError, match=re.escape(message)) as refusal:
        settings_from({name: value})
    assert "s3cret" not in str(refusal.value) and "\n" not in str(refusal.value)


def test_what_kubernetes_injects_is_ignored():
    injected = {
        "DOUSE_PORT": "tcp://10.0.0.1:8080",
        "DOUSE_PORT_8080_TCP_ADDR": "10.0.0.1",
        "DOUSE_SERVICE_HOST": "10.0.0.1",
        "DOUSE_SERVICE_PORT_METRICS": "9464",
        "DOUSE_REDIS_PORT": "tcp://10.0.0.2:6379",
        "DOUSE_HTTP_SERVICE_PORT": "80",
    }
    assert settings_from(injected) == Settings()


def test_a_community_keeps_its_spelling():
    settings = settings_from({"DOUSE_COMMUNITIES__Ask__Me__REVIEW__SEVERE_TOXIC": "OFF"})
    assert settings.communities["Ask__Me"].review == {"severe_toxic": None}


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_bytes(
        b"\xef\xbb\xbfDOUSE_THREADS=3 # cores\r\nOTHER=s3cret\r\nnot ours at all\r\n"
        b"export DOUSE_MODEL='file'\r\nDOUSE_NAMESPACE = file\r\n# DOUSE_GONE=1\r\n"
    )
    monkeypatch.setenv("DOUSE_MODEL", "environment")
    monkeypatch.setenv("DOUSE_NAMESPACE", "environment")
    settings = load_settings({"DOUSE_MODEL": "flag", "DOUSE_NAMESPACE": None})
    assert (settings.threads, settings.namespace, settings.model) == (3, "environment", "flag")


@pytest.mark.parametrize("line", ["DOUSE_BLOCK__THREAT: 0.9", "DOUSE_HTML", 'DOUSE_MODEL="cnn'])
def test_an_unreadable_line_of_ours_is_an_error(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"A=1\n\n{line}\n")
    with pytest.raises(UserError, match="line 3"):
        load_settings()


def test_the_defaults_read_back_and_each_is_documented():
    variables = as_variables(Settings())
    assert settings_from(variables) == Settings()
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    named = {re.sub(r"(POINTS__).*", r"\1<LABEL>", name) for name in variables}
    assert {name for name in named if f"`{name}`" not in manual} == set()

"""The contract: every door gives the same verdicts and escalations for the same comments."""

import json
import uuid
from datetime import timedelta

import pytest

import douse as library
from douse.schemas.environment import settings_from
from douse.schemas.wire import encode
from support.deployment import Deployment
from support.door import SERVE, Door
from support.replays import START, read_lines, replayed, write_word_model

QUOTED = {
    "markdown": "> you idiot\n\nhello",
    "bbcode": "[quote=ann]idiot [quote]idiot[/quote] idiot[/quote] hello",
    "html": "<blockquote><p>idiot</p></blockquote>hello",
}
TEXTS = {
    **QUOTED,
    "only a quote": "> you idiot",
    "split word": "you id**io**t",
    "tag in a word": "you id<b>io</b>t",
    "link": "https://example.org/x/idiot?q=idiot hello",
    "entities": "1 &lt; 2 &amp; idiot",
    "long": "hello " * 20_000,
    "emoji": "hello 😀 idiot",
}


def comments():
    """In time order for each author, as the worker needs them."""
    rows = []

    def post(author, days, text="idiot", spell=lambda time: time.isoformat(), **fields):
        time = spell(START + timedelta(days=days))
        rows.append({"id": f"c{len(rows)}", "text": text, "author_id": author, "created_at": time})
        rows[-1] |= fields

    for day in range(4):
        for author in ("[deleted]", "", " ", None, "2.0", " ann", "ann", 2**70 + 1):
            post(author, day)
        post([2, 2.0, "2", 2][day], day)
        for name, text in QUOTED.items():
            post(f"quotes in {name}", day, text)
    spellings = {
        "seconds": lambda time: time.timestamp(),
        "microseconds": lambda time: int(time.timestamp()) * 10**6,
        "nanoseconds": lambda time: str(int(time.timestamp()) * 10**9),
        "sql": lambda time: f"{time:%Y-%m-%d %H:%M:%S} UTC",
        "mail": lambda time: f"{time:%a, %d %b %Y %H:%M:%S} GMT",
        "compact": lambda time: f"{time:%Y%m%d%H%M%S}",
    }
    for name, spell in spellings.items():
        for quarter in range(8):
            post(name, 90 * quarter, spell=spell)
    for day in range(10):
        post("held", day, "idiot" if day < 9 else "hello", community=7.0)
    post("editor", 0, "hello", id=7.0)
    post("editor", 0, id=7, updated_at=(START + timedelta(days=40)).isoformat())
    post("cut", 0, "idiot \ud83d", id=" c 1.0", community="[deleted]")
    for name, text in TEXTS.items():
        post(None, 0, text, id=name)
    return rows


def as_published(messages):
    return json.loads(encode(list(messages)))


def in_order(messages):
    return sorted(messages, key=lambda message: (message["id"], message.get("text_digest")))


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    model = write_word_model(tmp_path_factory.mktemp("model") / "words")
    switches = ("DOUSE_HTML", "DOUSE_OUTPUT__SPANS", "DOUSE_OUTPUT__TEXT")
    return {"DOUSE_MODEL": str(model), **dict.fromkeys(switches, "true")}


@pytest.fixture(scope="module")
def expected(env):
    with library.Moderator(settings_from(env)) as moderator:
        return [in_order(as_published(part)) for part in moderator.moderate(comments())]


def test_the_library_reads_them_as_a_person_would(expected):
    verdicts, escalations = expected
    assert {(event["author_id"], event["new_level"]) for event in escalations} == {
        *((name, "warn") for name in ("2", "2.0", " ann", "ann", str(2**70 + 1), "held")),
        ("held", "hold"),
    }
    assert {verdict["author_id"] for verdict in verdicts}.isdisjoint(["[deleted]", "", " "])
    assert max(verdict["created_at"] for verdict in verdicts) < "2026"
    rules = {v["id"]: [reason["rule"] for reason in v["reasons"]] for v in verdicts}
    assert {name: rules[name] for name in TEXTS} == {
        **{key: ["block.toxic"] for key in TEXTS},
        **{key: ["quote.toxic"] for key in QUOTED},
        "link": [],
        "long": ["too_long"],
    }


def test_the_worker(expected, env, broker, redis_url, tmp_path):
    with Deployment(broker, redis_url, tmp_path, **env) as deployment:
        # On one partition, since an author may be spelled in several ways.
        deployment.create_topics().produce(comments(), key="all")
        deployment.start_worker()
        verdicts = deployment.read("results", len(comments()))
        assert [in_order(verdicts), in_order(deployment.read("escalations"))] == expected


@pytest.mark.parametrize("at_once", [1, 1000])
def test_http(expected, env, redis_url, tmp_path, at_once):
    own = {"DOUSE_REDIS__URL": redis_url, "DOUSE_NAMESPACE": uuid.uuid4().hex}
    rows = comments()
    with Door(tmp_path, SERVE, **env, **own) as door:
        lists = (rows[start : start + at_once] for start in range(0, len(rows), at_once))
        answers = [door.post("/v1/moderate?record=true", one).body for one in lists]
    parts = ("verdicts", "escalations")
    assert [in_order(m for answer in answers for m in answer[part]) for part in parts] == expected


def test_replay(expected, env, tmp_path):
    output = replayed(tmp_path, comments()[::-1], env=env)
    escalations = read_lines(tmp_path / f"{output.name}.escalations.jsonl")
    assert [in_order(read_lines(output)), in_order(escalations)] == expected


def test_score(expected, env, douse):
    """It takes texts alone, so it meets the comments that have no author."""
    by_id = {verdict["id"]: verdict for verdict in expected[0]}
    run = douse("score", "--json", "--", *TEXTS.values(), env=env)
    assert [json.loads(line) for line in run.stdout.splitlines()] == [
        by_id[name] | {"id": str(number), "created_at": None}
        for number, name in enumerate(TEXTS, 1)
    ]

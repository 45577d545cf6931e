import gzip
import json

import pytest
from jsonschema import validate
from openapi_spec_validator import validate as validate_openapi

MODERATE = "/v1/moderate"


def test_one_comment_gets_its_verdict(door):
    answer = door.post(MODERATE, {"id": 7, "text": "you idiot", "author_id": "u"})
    [verdict] = answer.body["verdicts"]
    assert (verdict["id"], verdict["action"], verdict["author"]) == ("7", "block", None)
    assert verdict["reasons"] == [{"rule": "block.toxic", "value": 0.95, "threshold": 0.9}]
    assert (answer.body["escalations"], answer.body["recorded"]) == ([], False)


def test_authors_with_large_ids_are_never_merged(door):
    authors = [2**64, 2**64 + 1, float(2**64 + 1)]
    answer = door.post(MODERATE, [{"id": 1, "text": "hi", "author_id": a} for a in authors])
    assert [v["author_id"] for v in answer.body["verdicts"]] == [str(2**64), str(2**64 + 1), None]


@pytest.mark.parametrize("length", [0, 1, 256, 257, 5000])
def test_a_list_is_answered_in_order(door, length):
    comments = [{"id": str(n), "text": "thanks" if n % 3 else "moron"} for n in range(length)]
    verdicts = door.post(MODERATE, comments).body["verdicts"]
    assert [(v["id"], v["action"]) for v in verdicts] == [
        (str(n), "allow" if n % 3 else "block") for n in range(length)
    ]


@pytest.mark.parametrize(
    "body",
    [
        rb'{"id": 1, "text": "idiot \ud83d"}',
        b'\xef\xbb\xbf{"id": 1, "text": "idiot"}\r\n',
        b'{"id": 1, "text": "you\nidiot", "created_at": "yesterday"}',
        '{"id": 1, "text": "idiot é"}'.encode("utf-16"),
    ],
)
def test_an_untidy_comment_is_still_judged(door, body):
    assert door.post(MODERATE, body).body["verdicts"][0]["action"] == "block"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "broken JSON"),
        (b'{"id": 1, "text": "caf\xe9"}', 400, "not UTF-8"),
        (b"[" * 10_000, 400, "nested too deeply"),
        (b'"hello"', 400, "not a JSON object"),
        ({"text": "hello"}, 400, "missing id"),
        ({"id": 1e18, "text": "hello"}, 400, "bad id: it was rounded"),
        ([{"id": 1, "text": "a"}, {"id": 2}], 400, "index 1: missing text"),
        ([{"id": 1, "text": "a"}] * 5001, 413, "5,000"),
        (b" " * (8 * 2**20 + 1), 413, "8 MiB"),
    ],
    ids=range(9),
)
def test_a_bad_body_is_refused_with_its_cause(door, body, status, cause):
    answer = door.post(MODERATE, body)
    assert (answer.status, answer.body["error"]["code"]) == (status, status)
    assert cause in answer.body["error"]["message"]


def test_compressed_bodies_are_read_within_the_same_limit(door):
    def status(body):
        return door.send(MODERATE, body, {"Content-Encoding": "gzip"})().status

    assert status(gzip.compress(b'{"id": 1, "text": "hi"}')) == 200
    assert status(gzip.compress(b" " * 9 * 2**20)) == 413
    assert status(b"not gzip at all") == 400


@pytest.mark.parametrize("query", ["recrod=true", "record=maybe", "record"])
def test_a_mistyped_record_flag_is_refused(door, query):
    assert door.post(f"{MODERATE}?{query}", {"id": 1, "text": "hi"}).status == 400


@pytest.mark.parametrize("path", [f"{MODERATE}?record=true", "/v1/decisions"])
def test_history_without_redis_is_refused(door, path):
    answer = door.post(path, {"id": 1, "text": "hi", "author_id": "u", "decision": "pardon"})
    assert answer.status == 409
    assert "DOUSE_REDIS__URL" in answer.body["error"]["message"]


def test_wrong_routes_and_methods_say_what_is_right(door):
    assert MODERATE in door.post("/moderate", {}).body["error"]["message"]
    answer = door.get(MODERATE)
    assert (answer.status, answer.headers["Allow"]) == (405, "POST")
    assert door.metric("douse_http_requests_total", route="other", status="404") >= 1


def test_field_paths_and_html_apply(open_door):
    door = open_door(DOUSE_FIELDS__TEXT="post.body", DOUSE_HTML="true", DOUSE_OUTPUT__TEXT="true")
    answer = door.post(MODERATE, {"id": 1, "post": {"body": "<p>id<b>io</b>t &amp; co</p>"}})
    [verdict] = answer.body["verdicts"]
    assert (verdict["text"], verdict["action"]) == ("idiot & co", "block")


def test_the_openapi_document_describes_real_answers(door):
    document = door.get("/openapi.json").body
    validate_openapi(document)
    operation = document["paths"][MODERATE]["post"]

    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        validate(value, {**schema, "components": document["components"]})

    comment = {"id": "1", "text": "idiot", "created_at": "2026-05-01T12:00:00Z"}
    for body in (comment, [comment]):
        check(body, operation["requestBody"])
        check(door.post(MODERATE, body).body, operation["responses"]["200"])
    check(door.post(MODERATE, b"{").body, operation["responses"]["400"])
    assert "Decision" in json.dumps(document["paths"]["/v1/decisions"])

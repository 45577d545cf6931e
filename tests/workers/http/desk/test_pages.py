import json
import re

import pytest
import redis
from itsdangerous import URLSafeTimedSerializer
from jsonschema import validate

from douse.workers.core.review import tokens
from support.desk import DeskDoor
from support.tools import wait_for

KEY = {"Authorization": "Bearer sesame"}
PROXY = {"DOUSE_DESK__PROXY_HEADER": "X-User", "DOUSE_DESK__PROXY_ADDRESSES": "127.0.0.1"}


@pytest.fixture(scope="module")
def door(redis_url, tmp_path_factory):
    elsewhere = PROXY | {"DOUSE_DESK__PROXY_ADDRESSES": "192.0.2.0/24"}
    with DeskDoor(tmp_path_factory.mktemp("desk"), DOUSE_REDIS__URL=redis_url, **elsewhere) as door:
        yield door


def session(door, token, name):
    answer = door.post("/desk/sign-in", {"token": token}, **{"X-Desk": ""})
    cookie, *flags = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax", "Path=/desk"} <= {*flags}
    return {"Cookie": cookie, "X-Desk": name}


def hold(door, headers, community=""):
    asked = {"tab": "a", "want": 2, "view": {"community": community}}
    return door.post("/desk/hold", asked, **headers)


def ruling(card, decision, **more):
    key, digest = re.search(r'data-key="(\w+)" data-digest="(\w+)"', card).groups()
    return {
        "tab": "a",
        "request_id": key,
        "key": key,
        "digest": digest,
        "decision": decision,
    } | more


def test_only_a_moderator_on_the_desks_own_page_sees_text(door):
    door.record("private", "idiot", author_id="ann")
    mine = session(door, door.tokens.issue("mod"), "mod")
    assert "idiot" in str(hold(door, mine, "private").body)
    page = door.get("/desk/author?id=ann", **mine)
    assert "idiot" in page.body and page.headers["Cache-Control"] == "no-store"
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    for headers in (
        {},
        {"X-User": "mod"},
        {"Cookie": mine["Cookie"][:-4]},
        {"Cookie": "douse_desk=é"},
    ):
        assert hold(door, {"X-Desk": "mod"} | headers).status == 401
        for path in ("/desk", "/desk/author?id=ann", "/desk/figures"):
            assert "Your token" in door.get(path, **headers).body
    assert hold(door, {"Cookie": mine["Cookie"]}).status == 403
    assert hold(door, mine | {"Sec-Fetch-Site": "same-site"}).status == 403
    assert hold(door, mine | {"X-Desk": "someone else"}).status == 401
    assert door.post("/desk/rule", {"tab": "*"}, **mine).status == 400


def test_a_copy_of_redis_opens_no_session(door, redis_url):
    mine = session(door, door.tokens.issue("copied"), "copied")
    assert hold(door, mine, "none").status == 200
    key = f"douse:{door.env['DOUSE_NAMESPACE']}:{{desk}}:tokens"
    stored = redis.Redis.from_url(redis_url).hget(key, "copied").decode().split()
    for secret in stored:
        assert door.post("/desk/sign-in", {"token": secret}, **mine).status == 401
        for content in (*stored, "copied"):
            signed = URLSafeTimedSerializer(secret).dumps(content)
            forged = {"Cookie": f"douse_desk={b'copied'.hex()}.{signed}"}
            assert hold(door, mine | forged).status == 401


def test_a_session_is_only_its_own_moderators(door):
    names = ("añn.1", "bob")
    ann, bob = (door.tokens.open_session(door.tokens.issue(name)) for name in names)
    assert tuple(map(door.tokens.moderator_of, (ann, bob))) == names
    signature = ann.partition(".")[2]
    for name in (b"bob".hex(), "", "zz", "ff"):
        assert door.tokens.moderator_of(f"{name}.{signature}") is None


def test_a_session_ends(door, monkeypatch):
    opened = door.tokens.open_session(door.tokens.issue("brief"))
    assert door.tokens.moderator_of(opened) == "brief"
    monkeypatch.setattr(tokens, "SESSION_SECONDS", -1)
    assert door.tokens.moderator_of(opened) is None


def test_only_recorded_comments_are_queued_and_any_decision_closes_one(door):
    mine = session(door, door.tokens.issue("mod"), "mod")
    door.post("/v1/moderate", {"id": "draft", "text": "idiot", "community": "doors"})
    door.record("doors", "idiot", "moron", "fine", author_id=None)
    assert hold(door, mine, "doors").body["waiting"] == 2
    door.post("/v1/decisions", {"id": "1", "community": "doors", "decision": "pardon"})
    assert hold(door, mine, "doors").body["waiting"] == 1


def test_an_authors_page_shows_a_corrected_miss(door):
    mine = session(door, door.tokens.issue("mod"), "mod")
    miss = {"id": "missed", "author_id": "sly", "decision": "uphold", "label": "threat"}
    door.post("/v1/decisions", miss)
    page = door.get("/desk/author?id=sly", **mine).body
    assert all(words in page for words in ("Warned", "Threat", "4 points", "missed", "Upheld"))


def test_the_command_lets_in_exports_and_revokes(door, douse):
    mine = session(door, douse("desk", "add", "cli", env=door.env).stdout, "cli")
    assert "cli" in douse("desk", "list", env=door.env).stdout.split()
    door.record("export", "idiot", "a\u2028moron", created_at="2026-01-01T00:00:00Z")
    for card in hold(door, mine, "export").body["items"]:
        more = {"decision": "uphold", "label": "insult"} if "idiot" in card else {}
        assert door.post("/desk/rule", ruling(card, "pardon") | more, **mine).status == 200
    rows = map(json.loads, douse("desk", "export", env=door.env).stdout.strip().split("\n"))
    fields = ("id", "text", "decision", "insult", "created_at")
    assert sorted([*map(row.get, fields)] for row in rows if row["community"] == "export") == [
        ["1", "idiot", "uphold", 1, "2026-01-01T00:00:00Z"],
        ["2", "a\u2028moron", "pardon", None, "2026-01-01T00:00:00Z"],
    ]
    assert [douse("desk", "revoke", "cli", env=door.env).returncode for _ in "12"] == [0, 2]
    assert hold(door, mine).status == 401


def test_behind_a_proxy_and_through_an_outage_rulings_reach_the_feed(own_redis, tmp_path):
    variables = PROXY | {"DOUSE_HTTP__API_KEY": "sesame", "DOUSE_REDIS__URL": own_redis.url}
    mine = {"X-User": "mod", "X-Desk": "mod"}
    comment = {"id": "1", "author_id": "ann", "text": "idiot"}
    with DeskDoor(tmp_path / "door", **variables) as door:
        door.post("/v1/moderate?record=true", comment, **KEY)
        upheld = ruling(hold(door, mine).body["items"][0], "uphold", label="threat")
        own_redis.stop()
        assert door.post("/desk/rule", upheld, **mine).status == 503
        assert door.get("/desk", **mine).headers["Refresh"] == "5"
        assert (
            door.post("/v1/moderate?record=true", {"id": 2, "text": "moron"}, **KEY).status == 503
        )
        own_redis.start()
        assert [door.post("/desk/rule", upheld, **mine).status for _ in "12"] == [200, 200]
        wait_for(lambda: door.get("/v1/rulings", **KEY).body["escalations"], "the escalation")
        page = door.get("/v1/rulings", **KEY).body
        assert [(d["id"], d["moderator"]) for d in page["decisions"]] == [("1", "mod")]
        assert [e["new_level"] for e in page["escalations"]] == ["warn"]
        components = door.get("/openapi.json").body["components"]
        validate(page, {"$ref": "#/components/schemas/Rulings", "components": components})
        empty = {"decisions": [], "escalations": [], "cursor": page["cursor"]}
        assert door.get(f"/v1/rulings?cursor={page['cursor']}", **KEY).body == empty
        assert door.get("/v1/rulings?cursor=soon", **KEY).status == 400
        assert door.get("/v1/rulings", **mine).status == 401
        series = (
            'douse_desk_rulings{decision="uphold",kind="rule",name="review.toxic",period="recent"}'
        )
        wait_for(lambda: f"{series} 1.0" in door.get("/metrics", **KEY).body, "the metric")
        assert "idiot" not in door.log


def test_a_house_rule_is_named_and_marked_unless_it_is_in_shadow(redis_url, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text(
        '[[rule]]\nname = "pills"\nwords = ["cheap pill*"]\naction = "review"\n'
        '[[rule]]\nname = "trial"\nwords = ["buy"]\naction = "block"\nshadow = true\n'
    )
    with DeskDoor(tmp_path, DOUSE_REDIS__URL=redis_url, DOUSE_RULES=str(rules), **PROXY) as door:
        door.record("spam", "buy cheap pills today", "buy bread")
        [card] = hold(door, {"X-User": "mod", "X-Desk": "mod"}).body["items"]
    assert "Matches the house rule “pills”" in card and "<mark>cheap pills</mark>" in card
    assert "trial" not in card


def test_a_full_list_says_so(redis_url, tmp_path):
    with DeskDoor(tmp_path, DOUSE_REDIS__URL=redis_url, DOUSE_DESK__CAPACITY="1", **PROXY) as door:
        door.record("full", "idiot", "moron")
        assert "1 dropped" in hold(door, {"X-User": "mod", "X-Desk": "mod"}).body["summary"]


def test_the_desk_refuses_to_start_where_it_would_lose_comments(douse):
    for more in ({}, {"DOUSE_REDIS__OPTIONAL": "true"}):
        result = douse("serve", env={"DOUSE_DESK__ENABLED": "true"} | more)
        assert result.returncode == 2 and "DOUSE_REDIS__" in result.stderr

"""The desk in Chromium. Tests that share a server each keep to a community of their own."""

import socket
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from support.desk import DeskDoor
from support.scripted import SCRIPTED_WORKER
from support.tools import require, wait_for

PHONE = {"viewport": {"width": 320, "height": 600}, "is_mobile": True, "has_touch": True}
MARKUP = "</p><img src=x onerror=alert(1)><script>alert(2)</script> {{ 7*7 }} &amp;"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))


@pytest.fixture(scope="module")
def door(redis_url, tmp_path_factory):
    with DeskDoor(tmp_path_factory.mktemp("desk"), DOUSE_REDIS__URL=redis_url) as door:
        yield door


@pytest.fixture
def sign_in(browser):
    """An error, a dialog, a breach of the content policy or another host fails the test."""
    contexts, surprises = [], []

    def open_desk(door, name, query="", **device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("dialog", lambda dialog: surprises.append(dialog) or dialog.dismiss())
        page.on("console", lambda line: "Policy" in line.text and surprises.append(line.text))
        page.on("request", lambda r: r.url.startswith(door.url) or surprises.append(r.url))
        page.goto(f"{door.url}/desk?{query}#token={door.tokens.issue(name)}")
        page.wait_for_selector(".item, #empty:visible")
        assert "token" not in page.url
        return page

    yield open_desk
    for context in contexts:
        context.close()
    assert surprises == []


def shown(page):
    return page.inner_text(".facts > :last-child bdi")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_from_kafka_to_two_moderators_and_back_across_a_restart(deployment, sign_in, tmp_path):
    deployment.env["DOUSE_DESK__ENABLED"] = "true"
    text = "I will hurt you threat=0.8"
    comments = [{"id": str(id), "author_id": f"author{id}", "text": text} for id in range(4)]
    deployment.start_worker(SCRIPTED_WORKER)
    deployment.produce(comments)
    with socket.socket() as deaf:
        # The first server takes a ruling and dies before it can publish it.
        deaf.bind(("127.0.0.1", 0))
        no_kafka = {"DOUSE_KAFKA__BROKERS": f"127.0.0.1:{deaf.getsockname()[1]}"}
        with DeskDoor(tmp_path / "first", **deployment.env | no_kafka) as door:
            deployment.read("results", 4)
            desktop, phone = sign_in(door, "day"), sign_in(door, "night", **PHONE)
            expect(phone.locator("mark").first).to_contain_text("hurt")
            expect(phone.locator("#reasons")).to_have_text("May be a threat")
            assert fits(phone)
            ruled = [(shown(desktop), "day"), (shown(phone), "night")]
            desktop.keyboard.press("u")
            wait_for(lambda: door.feed(None), "the first ruling")
    phone.get_by_role("button", name="Uphold").tap()
    expect(phone.get_by_role("alert")).to_contain_text("Rulings kept in this browser")
    assert deployment.read("decisions") == []
    with DeskDoor(tmp_path / "second", **deployment.env, DOUSE_HTTP__PORT=str(door.port)):
        expect(phone.get_by_role("alert")).to_be_empty()
        for page, name in ((desktop, "day"), (phone, "night")):
            ruled.append((shown(page), name))
            page.keyboard.press("u")
        decisions = deployment.read("decisions", 4)
        assert sorted((d["id"], d["moderator"]) for d in decisions) == sorted(ruled)
        assert sorted(d["id"] for d in decisions if d["decision"] == "uphold") == [*"0123"]
        escalations = deployment.read("escalations", 4)
        assert sorted((e["author_id"], e["new_level"], e["cause"]) for e in escalations) == [
            (comment["author_id"], "warn", "uphold") for comment in comments
        ]
        deployment.produce(comments)
        deployment.read("results", 8)
        desktop.reload()
        expect(desktop.locator("#empty")).to_have_text("All clear.")


def test_each_key_acts_at_once_though_the_server_is_silent(door, sign_in):
    door.record("keys", "idiot", "moron")
    page = sign_in(door, "keys", "community=keys")
    page.context.set_offline(True)
    first, bar = shown(page), page.locator(".actions").bounding_box()
    page.keyboard.press("s")
    second = shown(page)
    for key, then in (("z", first), ("p", second), ("z", first), ("3", second)):
        page.keyboard.press(key)
        assert shown(page) == then != {first: second, second: first}[then]
        assert page.evaluate("document.activeElement.className") == "item"
        assert page.locator(".actions").bounding_box() == bar
    page.keyboard.press("Control+u")
    expect(page.get_by_role("status")).to_have_text(f"Upheld: comment {first}")
    context = page.context
    page.close()
    context.set_offline(False)
    context.new_page().goto(f"{door.url}/desk/figures")
    wait_for(lambda: door.get("/v1/rulings").body["escalations"], "an escalation")
    assert [(d["id"], d["decision"], d["label"]) for d in door.feed("keys")] == [
        (first, "pardon", None),
        (first, "undo", None),
        (first, "uphold", "threat"),
    ]


def test_a_page_that_is_left_frees_its_item(door, sign_in):
    door.record("tabs", "idiot")
    first = sign_in(door, "first", "community=tabs")
    second = sign_in(door, "second", "community=tabs")
    expect(second.locator("#empty")).to_contain_text("with other moderators")
    # Closing fires the same event, but Chromium drops it if the page is slow to answer.
    first.get_by_role("link", name="Figures").click()
    second.wait_for_selector(".item", timeout=30_000)  # Half of the time that a claim lasts.


def test_an_idle_tab_frees_its_item(door, sign_in):
    door.record("idle", "idiot")
    away = sign_in(door, "away", "community=idle")
    away.clock.set_fixed_time(time.time() + 3600)
    expect(away.locator("#empty")).to_contain_text("Paused")
    assert shown(sign_in(door, "present", "community=idle")) == "1"


def test_an_edit_replaces_the_item_on_show(door, sign_in):
    door.record("edits", "idiot")
    page = sign_in(door, "edits", "community=edits")
    page.clock.set_fixed_time(now := time.time())
    door.record("edits", "moron")
    expect(page.locator(".text")).to_have_text("moron")
    expect(page.get_by_role("alert")).to_contain_text("edited")
    page.keyboard.press("u")  # It was meant for the text that was there a moment ago.
    page.clock.set_fixed_time(now + 2)
    page.keyboard.press("p")
    assert [d["decision"] for d in wait_for(lambda: door.feed("edits"), "a ruling")] == ["pardon"]


def test_a_ruling_that_came_second_is_reported_after_an_outage(door, sign_in):
    door.record("late", "idiot")
    page = sign_in(door, "late", "community=late")
    page.context.set_offline(True)
    page.keyboard.press("u")
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    door.post("/v1/decisions", {"id": "1", "community": "late", "decision": "pardon"})
    page.context.set_offline(False)
    expect(page.locator("#empty")).to_have_text("All clear.")
    assert "Another moderator ruled" in page.inner_text("#problem")
    assert "comment 1" in page.inner_text("#problem")


def test_text_stays_text_and_fits_a_phone(door, sign_in):
    text = f"مرحبا 🙂 idiot {MARKUP} {'w' * 300}"
    door.record(MARKUP, text, author_id=MARKUP)
    page = sign_in(door, MARKUP, "community=none", **PHONE)
    page.get_by_label("Community").select_option(MARKUP)
    for _ in ("the item", "its author's page"):
        expect(page.locator(".text")).to_have_css("direction", "rtl")
        assert page.text_content(".text") == text and fits(page)
        assert page.locator("img, main script").count() == 0
        if page.locator(".name").count():
            assert page.locator("mark").all_inner_texts() == ["idiot"]
            page.click(".name")
            expect(page.locator("h1")).to_have_text(MARKUP)


def test_blurred_text_is_hidden_from_a_screen_reader_too(door, sign_in):
    door.record("blur", "idiot", "idiot")
    page = sign_in(door, "blur", "community=blur")
    session = page.context.new_cdp_session(page)

    def is_spoken():
        nodes = session.send("Accessibility.getFullAXTree")["nodes"]
        return any(not node["ignored"] and "idiot" in str(node) for node in nodes)

    assert is_spoken()
    page.click("summary")
    page.get_by_label("Blur").check()
    page.reload()
    expect(page.locator(".text")).to_have_css("filter", "blur(9px)")
    assert not is_spoken()
    page.keyboard.press("r")
    expect(page.locator(".text")).to_have_css("filter", "none")
    assert is_spoken()
    page.keyboard.press("s")
    expect(page.locator(".text")).to_have_css("filter", "blur(9px)")


def test_a_block_is_reversed_from_its_list_or_its_authors_page(door, sign_in):
    door.record("blocks", "I will hurt you", "it will hurt you")
    page = sign_in(door, "blocks", "list=block&community=blocks")
    expect(page.locator("#reasons")).to_contain_text("Reads strongly as a threat")
    expect(page.locator(".item")).to_contain_text("On hold 8 points")
    page.keyboard.press("p")
    page.click(".name")
    strikes = page.locator(".strike")
    strikes.filter(has_not_text="Pardoned").first.get_by_role("button", name="Pardon").wait_for()
    page.wait_for_load_state()
    for strike in strikes.all():
        strike.get_by_role("button", name="Pardon").click()
    wait_for(lambda: page.reload() and "0 points" in page.inner_text("h1 + p"), "the pardons")
    expect(strikes.filter(has_text="Pardoned by blocks")).to_have_count(2)
    page.get_by_role("link", name="Figures").click()
    expect(page.get_by_role("row", name="block.threat")).to_contain_text("100% of 2")


def test_signing_in_and_out_and_being_revoked(door, sign_in):
    page = sign_in(door, "guest", "community=none")
    page.click("summary")
    page.get_by_role("button", name="Sign out").click()
    for token, lands_on in (("wrong", "#problem:has-text('wrong')"), (None, "#empty")):
        page.get_by_label("Your token").fill(token or door.tokens.issue("guest"))
        page.wait_for_load_state()
        page.keyboard.press("Enter")
        page.wait_for_selector(lands_on)
    door.tokens.revoke("guest")
    expect(page.get_by_label("Your token")).to_be_visible()


def test_a_ruling_that_cannot_be_sent_does_not_stop_a_sign_out(door, sign_in):
    door.record("leaving", "idiot")
    page = sign_in(door, "leaving", "community=leaving")
    page.route("**/desk/rule", lambda route: route.abort())
    page.keyboard.press("u")
    page.click("summary")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Your token").fill(door.tokens.issue("leaving"))
    page.wait_for_load_state()
    page.unroute("**/desk/rule")
    page.keyboard.press("Enter")
    wait_for(lambda: door.feed("leaving"), "the ruling")

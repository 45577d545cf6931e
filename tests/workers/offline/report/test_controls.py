"""The page in a person's hands: keyboard, touch, the clipboard and Back."""

import json

from support.replays import read_lines
from support.stored_scores import SEVEN, stored_replay

TEXT_SIZES = """[...document.querySelectorAll("body *")]
  .filter(node => node.checkVisibility() && [...node.childNodes].some(n => n.data?.trim()))
  .map(node => parseFloat(getComputedStyle(node).fontSize) * (node.getScreenCTM?.().a ?? 1))"""
CONTROLS = """[...document.querySelectorAll("input, textarea")]
  .map(node => [node.value, node.checked, node.disabled])"""


def swipe(report, locator, across, dx, dy):
    """A finger that comes down on the element, `across` of the way from its left."""
    locator.evaluate("node => node.scrollIntoView({block: 'center'})")
    box, session = locator.bounding_box(), report.page.context.new_cdp_session(report.page)
    x, y = box["x"] + box["width"] * across, box["y"] + box["height"] / 2
    for step in range(7):
        point = {"x": x + dx * step / 6, "y": y + dy * step / 6}
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        report.page.wait_for_timeout(20)
    report.page.wait_for_timeout(150)  # So that the page does not coast on.
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    report.page.evaluate("new Promise(done => requestAnimationFrame(done))")


def test_the_copied_lines_reproduce_the_page(visit, forum, douse, tmp_path):
    report = visit(forum)
    report.set("block", "toxic", 0.6)
    report.page.click("#copy")
    assert report.page.inner_text("#copied") == "Copied."
    report.page.evaluate("document.body.append(document.createElement('textarea'))")
    report.page.press("body > textarea", "ControlOrMeta+V")
    (tmp_path / "copied.env").write_text(lines := report.page.input_value("body > textarea"))
    for line in ("COMMUNITIES__games__BLOCK__TOXIC=off", "ESCALATION__WINDOW=20d", "RULES=rules"):
        assert f"\nDOUSE_{line}" in lines
    assert f"DOUSE_MODEL={forum.summary.model.setting}\n" in lines
    printed = douse("tune", forum.path, "--what-if", "copied.env", "--json").stdout
    assert report.counts().items() <= json.loads(printed)["after"]["actions"].items()


def test_a_community_with_an_odd_name_keeps_its_line(visit, forum):
    report = visit(forum, {"DOUSE_COMMUNITIES__Q&A #1__REVIEW__TOXIC": "0.1"})
    assert report.variables()["DOUSE_COMMUNITIES__Q_A__1__REVIEW__TOXIC"] == "0.1"


def test_the_examples_are_near_the_slider_and_under_it(visit, forum):
    report = visit(forum)
    scores = {}
    for verdict in read_lines(forum.path):
        scores.setdefault(verdict["text"], verdict["scores"]["toxic"])
    for action, threshold in (("review", 0.1), ("review", 0.6), ("block", 0.8)):
        report.set(action, "toxic", threshold)
        cards = report.page.locator(f"#{action} .example")
        shown = [scores[text] for text in cards.locator("bdi").all_text_contents()]
        assert shown[0] >= shown[1] >= threshold > shown[2] >= shown[3]
        assert shown[0] - shown[3] < 0.2
        assert cards.first.inner_text().startswith(f"{shown[0]:.6f}"[:-2] + ", over")
        assert 0 < cards.first.bounding_box()["y"] - report.slider(action).bounding_box()["y"] < 260


def test_labels_with_no_rule_come_last_and_can_be_turned_on(visit, tmp_path):
    report = visit(stored := stored_replay(tmp_path, SEVEN, unread="language"), {})
    titles = report.page.locator("#labels span").all_inner_texts()
    assert titles[:4] == ["attack", "threat", "identity hate", "toxic"]
    assert "50 for a language" in report.page.inner_text("#caveats")
    report.page.check("#labels input[value=toxic]")
    report.page.check("#review input[type=checkbox]")
    assert report.variables()["DOUSE_REVIEW__TOXIC"] == "0.5"
    report.set("block", "attack", 0.8)
    assert report.counts() == report.true_counts(stored) == {"review": 299, "block": 51}


def test_a_threshold_that_is_no_score_is_put_back(visit, forum):
    report = visit(forum)
    for wrong in ("7", "-1", ""):
        report.page.fill("#review input[type=number]", wrong)
        report.page.keyboard.press("Enter")
        assert report.page.input_value("#review input[type=number]") == "0.5"


def test_text_is_legible_and_the_counts_are_in_view_from_each_slider(visit, forum):
    report = visit(forum)
    assert min(report.page.evaluate(TEXT_SIZES)) >= 12
    for action in ("review", "block"):
        for place in ("start", "end"):
            report.slider(action).evaluate(f"node => node.scrollIntoView({{block: '{place}'}})")
            counts = report.page.locator("#counts").bounding_box()
            assert 0 <= counts["y"] < report.slider(action).bounding_box()["y"] - counts["height"]


def test_a_scroll_that_starts_on_a_slider_changes_nothing(visit, forum):
    report = visit(forum)
    for label in ("threat", "toxic"):  # Its block rule is off, and then on.
        report.page.check(f"#labels input[value={label}]")
        before = report.variables()
        swipe(report, report.slider("block"), 0.3, 3, -150)
        assert report.slider("block").bounding_box()["y"] < 380
        assert report.variables() == before
    swipe(report, report.slider("block"), 0.89, -100, 3)
    assert 0.5 < float(report.variables()["DOUSE_BLOCK__TOXIC"]) < 0.8


def test_the_keyboard_reaches_everything(visit, forum):
    report = visit(forum)
    keyboard = report.page.keyboard

    def tab_to(selector):
        for _ in range(20):
            keyboard.press("Tab")
            if report.page.locator(f":is({selector}):focus").count():
                return
        raise AssertionError(f"Tab does not reach {selector}")

    tab_to("#budget")
    tab_to("#labels input")
    keyboard.press("ArrowRight")
    tab_to("[aria-label='review threat slider']")
    for _ in range(2):
        keyboard.press("ArrowLeft")
    tab_to("#block input[type=checkbox]")
    keyboard.press("Space")
    tab_to("#block .example")
    keyboard.press("Enter")
    assert report.page.get_attribute(".example:focus", "aria-expanded") == "true"
    expected = {"DOUSE_REVIEW__THREAT": "0.498", "DOUSE_BLOCK__THREAT": "0.9"}
    assert expected.items() <= report.variables().items()
    for selector in ("#copy", "#env", "#house-rules summary"):
        tab_to(selector)


def test_back_and_reload_keep_the_state_and_another_report_does_not(visit, forum, tmp_path):
    report = visit(forum)
    page, start = report.page, report.counts()
    report.set("block", "threat", 0.3)
    report.set_budget(4)
    before = page.evaluate(CONTROLS), page.inner_text("#try")
    (tmp_path / "other.html").write_text("<title>Elsewhere</title>")
    page.goto((tmp_path / "other.html").as_uri())
    for go in (page.go_back, page.reload):
        go()
        assert (page.evaluate(CONTROLS), page.inner_text("#try")) == before
    assert report.counts() == report.true_counts(forum) != start
    assert visit(forum, {}).variables()["DOUSE_BLOCK__THREAT"] == "off"

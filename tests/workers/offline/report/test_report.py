import json

import pytest
from playwright.sync_api import sync_playwright

from douse.schemas.environment import settings_from
from douse.workers.offline.replay.output import ReplayOutput
from douse.workers.offline.report import sample
from douse.workers.offline.report.page import write_report
from douse.workers.offline.tuning.judging import judge
from support.replays import community, replayed
from support.stored_scores import SEVEN, SIX, stored_replay
from support.tools import require

ATTACK = "</script><!--<script><img src=x onerror=alert(1)> $script"
GAMES = {"DOUSE_COMMUNITIES__GAMES__BLOCK__TOXIC": "off"}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a report offline. Any error, dialog or request for another file fails the test."""
    page, surprises = browser.new_context(offline=True).new_page(), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: surprises.append(what))
    page.on("request", lambda request: request.url.endswith(".html") or surprises.append(request))

    def open_report(path):
        page.goto(path.as_uri())
        return page

    yield open_report
    page.context.close()
    assert surprises == []


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return replayed(folder, community(6000, authors=300), "--report", "report.html", env=GAMES)


def counts(page):
    shown = {name: page.inner_text(f"#tried-{name}") for name in ("review", "block")}
    return {name: int(text.strip("≈ ").replace(",", "")) for name, text in shown.items()}


def true_counts(output, page):
    """What the page's own lines for .env would give."""
    lines = dict(line.split("=") for line in page.inner_text("#env").splitlines())
    found = judge(ReplayOutput(output), settings_from(GAMES | lines)).counts()
    return {name: found[name] for name in ("review", "block")}


def test_the_page_shows_the_replay(visit, output):
    page = visit(output.with_name("report.html"))
    summary = ReplayOutput(output).summary
    assert counts(page).items() <= summary.actions.items()
    assert page.locator("#tiles b").all_inner_texts()[:3] == [
        f"{count:,}" for count in (6000, summary.actions["review"], summary.actions["block"])
    ]
    hints = page.locator("#timeline rect.block title").all_text_contents()
    assert sum(int(hint.split()[4]) for hint in hints) == summary.actions["block"]
    assert page.locator("#curves polyline").count() == 4
    escalated = {event["author_id"] for event in ReplayOutput(output).escalations()}
    assert set(page.locator("#authors bdi").all_inner_texts()) == escalated != set()


def test_sliders_update_the_counts_and_the_lines(visit, output):
    page = visit(output.with_name("report.html"))
    start = counts(page)
    page.get_by_label("review toxic").fill("0.2")
    page.locator(".rule.review input[type=checkbox]").last.uncheck()
    assert "DOUSE_REVIEW__TOXIC=0.2\nDOUSE_REVIEW__THREAT=off\n" in page.inner_text("#env")
    assert counts(page) == true_counts(output, page) != start
    page.get_by_label("block toxic").fill("0.7")
    assert counts(page)["block"] == true_counts(output, page)["block"] > start["block"]
    page.click("#reset")
    assert counts(page) == start


def test_rules_that_are_off_come_last_and_can_be_turned_on(visit, tmp_path):
    stored = stored_replay(tmp_path, SEVEN, unread="language")
    write_report(tmp_path / "report.html", judge(stored, settings_from({})))
    page = visit(tmp_path / "report.html")
    titles = page.locator("#sliders h3").all_inner_texts()
    assert titles[:3] == ["attack", "threat", "identity hate"]
    assert page.locator("#sliders .off h3").all_inner_texts() == titles[3:]
    assert "50 get review for" in page.inner_text("#caveat")
    assert counts(page) == true_counts(stored.path, page) == {"review": 250, "block": 0}
    page.locator("#sliders .off .review input[type=checkbox]").first.click()
    assert "DOUSE_REVIEW__TOXIC=0.5\n" in page.inner_text("#env")
    assert page.locator("#sliders .off").count() == 3
    page.get_by_label("block attack").fill("0.8")
    assert counts(page) == true_counts(stored.path, page) == {"review": 299, "block": 51}


@pytest.mark.parametrize(
    ("rules", "column", "charts"), [(SEVEN, "toxic", 2), (SEVEN, "attack", 1), (SIX, "attack", 6)]
)
def test_one_label_column_gives_curves(visit, tmp_path, rules, column, charts):
    stored = stored_replay(tmp_path, rules, [column])
    write_report(tmp_path / "report.html", judge(stored, settings_from({})))
    captions = visit(tmp_path / "report.html").locator("#curves small").all_inner_texts()
    assert [caption.partition(" ")[2] for caption in captions] == [f"labelled {column}"] * charts


def test_a_large_replay_is_sampled_to_a_bounded_page(visit, output, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 800)
    write_report(tmp_path / "small.html", judge(ReplayOutput(output), settings_from(GAMES)))
    page = visit(tmp_path / "small.html")
    assert len(json.loads(page.text_content("#figures"))["sample"]["steps"]) == 800
    assert page.inner_text("#tried-review").startswith("≈")
    assert counts(page) == true_counts(output, page)
    page.get_by_label("review toxic").fill("0.1")
    assert counts(page) == pytest.approx(true_counts(output, page), rel=0.1)


def test_users_text_is_text_and_blurred_until_clicked(visit, douse, tmp_path):
    text = f"{'rubbish ' * 7}{ATTACK}"
    output = replayed(tmp_path, [{"id": n, "text": text, "author": ATTACK} for n in range(3)])
    (tmp_path / "new.env").write_text("DOUSE_BLOCK__TOXIC=0.95\nDOUSE_ESCALATION__WARN=off")
    assert douse("tune", output, "--what-if", "new.env", "--report", "r.html").returncode == 0
    page = visit(tmp_path / "r.html")
    assert page.locator("img").count() == 0
    assert page.locator("#comparison td bdi").all_text_contents() == [ATTACK]
    words = page.locator("#examples bdi").first
    assert words.text_content() == text
    assert words.evaluate("node => getComputedStyle(node).filter").startswith("blur")
    words.click()
    assert words.evaluate("node => getComputedStyle(node).filter") == "none"


def test_a_replay_of_nothing_has_a_page_too(visit, douse, tmp_path):
    douse(
        "replay", "-", "-o", "out.jsonl", "--model=linear", "--report=report.html", input="text\n"
    )
    assert counts(visit(tmp_path / "report.html")) == {"review": 0, "block": 0}

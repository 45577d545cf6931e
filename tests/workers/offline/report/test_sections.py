"""The parts of the page that the sliders do not change."""

import json
import re
from collections import Counter
from datetime import timedelta

import pytest

from douse.workers.offline.replay.output import ReplayOutput
from support.replays import START, read_lines, replayed
from support.stored_scores import SEVEN, stored_replay

MARKUP = "</script><!--<script><img src=x onerror=alert(1)> $script"


def scripted(folder, fields, unread=None):
    """1,000 comments, of which the 101st to 300th get review. `fields` adds to each by number."""
    path = stored_replay(folder, SEVEN, unread=unread).path
    verdicts = (verdict | fields(number) for number, verdict in enumerate(read_lines(path)))
    path.write_text("".join(json.dumps(verdict, default=str) + "\n" for verdict in verdicts))
    return ReplayOutput(path)


def charted(report, action):
    hints = report.page.locator("#timeline rect.block title").all_text_contents()
    return [int(re.search(rf"(\d+) {action}", hint)[1]) for hint in hints]


def test_the_top_has_the_totals_the_period_and_reviews_a_day(visit, forum):
    report, actions = visit(forum), forum.summary.actions
    tiles = [" ".join(t.split()) for t in report.page.locator("#tiles > div").all_inner_texts()]
    assert tiles[0] == "2,400 comments 1 Jan – 29 Apr 2024 (120 days)"
    reviews = actions["review"]
    assert tiles[1] == f"{reviews} sent to review {reviews / 2400:.2%}, {reviews / 120:.2g} a day"
    assert sum(charted(report, "to review")) == reviews
    assert sum(charted(report, "blocked")) == actions["block"]
    assert report.page.locator("#omitted").count() == 0
    escalated = {event["author_id"] for event in forum.escalations()}
    assert {row[0] for row in report.rows("#escalated")} == escalated != set()


def test_stray_and_missing_dates_are_announced_and_leave_the_chart_alone(visit, tmp_path):
    odd = {100: "1970-01-01T00:00:00Z", 101: "2023-12-01T00:00:00Z", 102: "2999-01-01T00:00:00Z"}
    odd |= dict.fromkeys(range(103, 110))
    march = START.replace(2023, 3)
    replay = scripted(
        tmp_path, lambda n: {"created_at": odd.get(n, march + timedelta(hours=n * 7 % 240))}
    )
    report = visit(replay, {})
    assert len(charted(report, "to review")) == 10 and sum(charted(report, "to review")) == 190
    assert report.page.inner_text("#omitted").endswith(
        "8 comments with no date or a future one, and 2 comments dated far from the rest."
    )
    assert all("19 a day" in report.page.inner_text(part) for part in ("#tiles", "#counts"))


@pytest.mark.parametrize(
    ("minutes", "unit", "first"),
    [(1, "hour", "1 Mar 2001, 00:00"), (600, "week", "26 Feb 2001"), (3000, "month", "Mar 2001")],
)
def test_the_chart_suits_the_period(visit, tmp_path, minutes, unit, first):
    start, step = START.replace(2001, 3), timedelta(minutes=minutes)
    report = visit(scripted(tmp_path, lambda n: {"created_at": start + n * step}), {})
    assert f"by {unit}" in report.page.inner_text("#timeline h2")
    assert report.page.locator("#timeline .axis span").first.inner_text() == first
    assert sum(charted(report, "to review")) == 200


def test_the_most_flagged_communities_and_authors(visit, forum):
    report, verdicts = visit(forum), read_lines(forum.path)
    for column in ("community", "author_id"):
        counts = Counter((verdict[column], verdict["action"]) for verdict in verdicts)
        flagged = Counter(v[column] for v in verdicts if v[column] and v["action"] != "allow")
        rows = report.rows(f"#by-{column}")
        assert [flagged[row[0]] for row in rows] == [n for _, n in flagged.most_common(10)]
        for name, review, block, share in rows:
            assert [int(review), int(block)] == [counts[name, "review"], counts[name, "block"]]
            assert share.endswith(f"of {flagged[name] + counts[name, 'allow']:,}")


def test_authors_are_ranked_when_none_is_escalated_but_not_for_their_language(visit, tmp_path):
    def fields(number):
        unread = 300 <= number < 350
        author = "w" * 90 if number < 220 else "kenji" if unread else "rest"
        return {"author_id": author, "language": "ja" if unread else "en"}

    report = visit(scripted(tmp_path, fields, unread="language"), {})
    assert [row[:2] for row in report.rows("#by-author_id")] == [["w" * 90, "120"], ["rest", "80"]]
    assert report.rows("#by-language") == [
        ["English", "200", "0", "21% of 950"],
        ["Japanese", "50", "0", "100% of 50"],
    ]
    assert "known community" in report.page.inner_text("#by-community")
    assert "No author reached 3 points within 30 days" in report.page.inner_text("#escalated")


def test_each_house_rule_shows_what_it_changed(visit, forum):
    page = visit(forum).page
    lines = [" ".join(line.split()) for line in page.locator(".house-rule").all_text_contents()]
    trusted, pills, _, trial, _ = forum.summary.rules
    assert min(trusted.changed, pills.changed, trial.changed) > 1
    assert [lines[0], *lines[3:]] == [
        f"trusted (allow) matched {trusted.matched}, changed {trusted.changed} verdicts",
        f"trial (block, shadow) matched {trial.matched}, would change {trial.changed} verdicts",
        "idle (review) matched 0, changed 0 verdicts",
    ]
    page.click("summary:has-text('trial')")
    moves = page.locator("details[open] h3").all_inner_texts()
    assert moves == [f"{m.comments} from {m.before} to {m.after}" for m in trial.moves]
    card = page.locator("details[open] .example").first
    card.click()
    assert trial.moves[0].examples[0].text in card.text_content()
    assert "words: casino" in card.inner_text()


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    folder, text = tmp_path_factory.mktemp("markup"), f"{'rubbish ' * 7}{MARKUP}"
    rows = [{"id": n, "text": text, "author": MARKUP, "community": MARKUP} for n in range(3)]
    (folder / "rules.toml").write_text('rule = [{name = "r", words = ["img"], action = "allow"}]')
    rows.append({"id": MARKUP, "text": "idiot", "author": MARKUP, "community": MARKUP})
    return replayed(folder, rows, env={"DOUSE_RULES": "rules.toml"})


def test_users_text_is_text_and_blurred_until_pressed(visit, douse, marked_up, tmp_path):
    (tmp_path / "new.env").write_text("DOUSE_ESCALATION__WARN=1\nDOUSE_BLOCK__TOXIC=0.7")
    assert douse("tune", marked_up, "--what-if", "new.env", "--report", "r.html").returncode == 0
    page = visit(tmp_path / "r.html").page
    assert page.locator("img").count() == 0
    for part in ("#comparison", "#by-community", "#by-author_id", "#escalated"):
        assert page.locator(f"{part} td bdi").all_text_contents() == [MARKUP]
    assert MARKUP in page.locator("#house-rules bdi").first.text_content()
    words = page.locator("#block bdi").last
    assert words.text_content().endswith(MARKUP)
    assert words.evaluate("node => getComputedStyle(node).filter").startswith("blur")
    words.click()
    assert words.evaluate("node => getComputedStyle(node).filter") == "none"


@pytest.fixture(scope="module")
def without_text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("no-text")
    (folder / "rules.toml").write_text('rule = [{name = "r", words = ["dull"], action = "block"}]')
    rows, options = [{"id": "c7", "text": "dull zebra"}], ("--no-text", "--report=report.html")
    return ReplayOutput(replayed(folder, rows, *options, env={"DOUSE_RULES": "rules.toml"}))


def test_without_text_a_rule_names_its_examples(visit, without_text):
    page = visit(without_text).page
    assert page.locator("#house-rules bdi").all_text_contents() == ["c7"]
    assert "zebra" not in page.content() and page.locator(".example").count() == 0


def test_a_replay_of_nothing_has_a_page_too(visit, douse, tmp_path):
    douse(
        "replay", "-", "-o", "out.jsonl", "--model=linear", "--report=report.html", input="text\n"
    )
    report = visit(tmp_path / "report.html")
    report.set_budget(2)
    assert report.counts() == {"review": 0, "block": 0}

import pytest

from douse.schemas.environment import read_env_file, settings_from
from douse.workers.offline.replay.output import ReplayOutput
from douse.workers.offline.report.page import write_report
from douse.workers.offline.tuning.judging import judge
from support.replays import community, replayed

SCREENS = {
    "desktop": {"viewport": {"width": 1200, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True},
}
SETTINGS = {
    "DOUSE_COMMUNITIES__games__BLOCK__TOXIC": "off",
    "DOUSE_COMMUNITIES__games__REVIEW__THREAT": "0.2",
    "DOUSE_ESCALATION__WINDOW": "20d",
    "DOUSE_ESCALATION__WARN": "2",
    "DOUSE_ESCALATION__HOLD": "4",
}
RULES = """
rule = [
  { name = "trusted", tags = ["staff"], action = "allow" },
  { name = "pills", words = ["pills"], action = "block", points = 3 },
  { name = "links", links = 1, action = "review", points = 0.5 },
  { name = "trial", words = ["casino"], action = "block", shadow = true },
  { name = "idle", words = ["nothing"], action = "review" },
]
"""
ADDITIONS = {97: " pills", 89: " https://a.example/b", 83: " casino", 79: "\n> idiot"}


class Report:
    """An open page, and what a person does with it."""

    def __init__(self, page, folder):
        self.page, self._folder = page, folder

    def slider(self, action):
        return self.page.locator(f"#{action} input[type=range]")

    def set(self, action, label, threshold):
        self.page.check(f"#labels input[value={label}]")
        self.page.set_checked(f"#{action} input[type=checkbox]", threshold is not None)
        if threshold is not None:
            self.slider(action).fill(str(threshold))

    def set_budget(self, amount):
        self.page.fill("#budget", str(amount))
        self.page.press("#budget", "Enter")

    def counts(self):
        shown = {name: self.page.inner_text(f"#tried-{name}") for name in ("review", "block")}
        return {name: int(text.split()[-1].replace(",", "")) for name, text in shown.items()}

    def variables(self):
        (path := self._folder / "page.env").write_text(self.page.input_value("#env"))
        return read_env_file(path)

    def true_counts(self, replay):
        """What `--what-if` gives for the page's lines for .env, with no other setting."""
        found = judge(replay, settings_from(self.variables())).counts()
        return {name: found[name] for name in ("review", "block")}

    def rows(self, selector):
        return self.page.locator(f"{selector} tr:has(td)").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        )


@pytest.fixture(params=SCREENS)
def screen(request):
    return SCREENS[request.param]


@pytest.fixture
def visit(browser, screen, tmp_path):
    """Opens a report offline. Any error, dialog or request for another file fails the test."""
    page, surprises = browser.new_context(offline=True, **screen).new_page(), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: surprises.append(what))
    page.on("request", lambda request: request.url.endswith(".html") or surprises.append(request))

    def open_report(source, settings=None):
        """`source` is a page, or a replay: its own report or, with settings, a new one."""
        path = source
        if isinstance(source, ReplayOutput):
            path = source.path.with_name("report.html")
            if settings is not None:
                write_report(path := tmp_path / "new.html", judge(source, settings_from(settings)))
        page.goto(path.as_uri())
        return Report(page, tmp_path)

    yield open_report
    width = page.evaluate("document.documentElement.scrollWidth")
    page.context.close()
    assert surprises == []
    assert width <= screen["viewport"]["width"]


@pytest.fixture(scope="session")
def settings():
    return dict(SETTINGS)


@pytest.fixture(scope="session")
def forum(tmp_path_factory):
    """120 days with holds, quotes, house rules, trust, a community's thresholds and decisions."""
    folder = tmp_path_factory.mktemp("report")
    rows = community(2400, authors=120)
    for number, row in enumerate(rows):
        row["text"] += "".join(words for every, words in ADDITIONS.items() if number % every == 5)
        row["author_tags"] = ["staff"] if row["author_id"] in ("u1", "u13") else []
    (folder / "rules.toml").write_text(RULES)
    options = ("--report", "report.html", "--field", "decision=moderator")
    env = SETTINGS | {"DOUSE_RULES": "rules.toml"}
    return ReplayOutput(replayed(folder, rows[::-1], *options, env=env))

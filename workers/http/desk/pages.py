"""The desk's routes. Their work blocks, so each runs on a thread."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import BaseModel, Field, ValidationError

from ....models.scorer import ModelError
from ....schemas.comment import describe_fault
from ....schemas.decision import DecisionKind
from ....schemas.verdict import Label
from ...core.findings import Assessment
from ...core.history.entries import Author
from ...core.history.export import export_record
from ...core.history.redis_store import RedisStore
from ...core.history.store import HistoryUnavailable
from ...core.moderator import Moderator
from ...core.review.feed import START
from ...core.review.items import item_key
from ...core.review.queue import Filter, ReviewQueue
from ...core.review.tokens import SignInTokens
from ..access import Access
from ..refusals import Refusal
from ..traffic import Traffic, json_response
from . import wording
from .relay import Relay
from .sessions import COOKIE, Sessions, refuse_other_sites

_HERE = Path(__file__).parent
_CURSOR = "[0-9]{1,18}-[0-9]{1,18}"
_FILES = {"desk.css": "text/css", "desk.js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSED = {
    "gone": "It has been edited or erased.",
    "ruled": "Another moderator ruled on it first.",
}
_TEMPLATES = Environment(
    loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined, auto_reload=False
)
_TEMPLATES.globals.update(wording=wording, item_key=item_key, now=time.time)
_TEMPLATES.filters["label_name"] = wording.label_name

Hex = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]
Message = TypeVar("Message", bound=BaseModel)
Page = Callable[[web.Request, str, bytes], web.Response]
"""From a request, its moderator and its body."""


class SignInRequest(BaseModel):
    token: str


class HoldRequest(BaseModel):
    tab: Hex
    view: Filter = Filter()
    want: int = Field(0, ge=0, le=2)
    keep: dict[Hex, Hex] = Field({}, max_length=1000)
    skipped: list[Hex] = Field([], max_length=1000)
    closing: bool = False


class RuleRequest(BaseModel):
    tab: Hex
    request_id: Hex
    key: Hex
    digest: Hex
    decision: DecisionKind
    label: Label | None = None
    overrule: bool = False


class DeskPages:
    def __init__(self, moderator: Moderator, queue: ReviewQueue, access: Access) -> None:
        self._moderator, self._queue, self._access = moderator, queue, access
        self._settings = moderator.settings
        # A store of its own, so that a page does not wait behind a batch of comments.
        self._store, self._reading = RedisStore(self._settings), Lock()
        self._sessions = Sessions(
            SignInTokens(self._store.client, self._settings), self._settings.desk
        )
        self._relay = Relay(moderator, queue)

    def mount(self, app: web.Application, traffic: Traffic) -> None:
        def add(method: str, path: str, page: Page, *, public: bool = False) -> None:
            async def answer(request: web.Request, body: bytes) -> web.Response:
                response = await asyncio.to_thread(self._answer, page, public, request, body)
                response.headers.update(_HEADERS)
                return response

            handler = traffic.answered(path, traffic.with_body(answer))
            app.router.add_route(method, path, handler)

        for path in ("/desk", "/desk/"):
            add("GET", path, self._queue_page)
        add("GET", "/desk/author", self._author_page)
        add("GET", "/desk/figures", self._figures_page)
        add("POST", "/desk/hold", self._hold)
        add("POST", "/desk/rule", self._rule)
        add("POST", "/desk/sign-in", self._sign_in, public=True)
        add("POST", "/desk/sign-out", _sign_out, public=True)
        add("GET", "/v1/rulings", self._feed, public=True)
        for name in _FILES:
            add("GET", f"/desk/{name}", _file, public=True)
        self._relay.start()

    def _answer(self, page: Page, public: bool, request: web.Request, body: bytes) -> web.Response:
        if request.method == "POST":
            refuse_other_sites(request)
        if public:
            return page(request, "", body)
        if request.method == "POST":
            # A page that someone else signed in after must not rule in their name.
            if self._sessions.moderator(request) != (me := unquote(request.headers["X-Desk"])):
                raise Refusal(401, "Sign in again.")
            return page(request, me, body)
        try:
            me = self._sessions.moderator(request)
            return page(request, me, body) if me else _html("sign_in", me="")
        except HistoryUnavailable:
            text = "The desk cannot reach Redis. This page will come back when it can."
            return web.Response(status=503, text=text, headers={"Refresh": "5"})

    def _sign_in(self, request: web.Request, _: str, body: bytes) -> web.Response:
        return self._sessions.sign_in(request, _read(SignInRequest, body).token)

    def _queue_page(self, request: web.Request, me: str, _: bytes) -> web.Response:
        name = "block" if request.query.get("list") == "block" else "review"
        view = Filter(name, *(request.query.get(field, "") for field in Filter._fields[1:]))
        return _html("queue", me=me, view=view, filters=self._queue.filters(name))

    def _figures_page(self, _: web.Request, me: str, __: bytes) -> web.Response:
        return _html("figures", me=me, figures=self._queue.figures())

    def _author_page(self, request: web.Request, me: str, _: bytes) -> web.Response:
        author_id = request.query.get("id", "")
        record = self._record(author_id, request.query.get("community"))
        return _html("author", me=me, author_id=author_id, record=record, find=self._queue.find)

    def _hold(self, _: web.Request, __: str, body: bytes) -> web.Response:
        asked = _read(HoldRequest, body)
        held = self._queue.hold(**dict(asked))
        for item in held.items:
            with suppress(ModelError):  # This model may lack the label that flagged it.
                self._moderator.explain([item])
        figures = self._queue.figures()
        summary = _render("summary", figures=figures, waiting=held.waiting, view=asked.view)
        reply = {"items": [*map(self._card, held.items)], "summary": summary}
        return json_response(held._asdict() | reply)

    def _rule(self, _: web.Request, me: str, body: bytes) -> web.Response:
        outcome = self._queue.rule(**dict(_read(RuleRequest, body)), moderator=me)
        if outcome != "done":
            raise Refusal(409, _REFUSED[outcome])
        self._relay.wake()
        return json_response({})

    def _feed(self, request: web.Request, _: str, __: bytes) -> web.Response:
        self._access.check(request)
        cursor = request.query.get("cursor") or START
        if request.query.keys() - {"cursor", "key"} or not re.fullmatch(_CURSOR, cursor):
            raise Refusal(400, "The query may hold only key, and the cursor of an earlier answer.")
        page = self._queue.feed.read(cursor)
        decisions = [decision.model_dump() for decision in page.decisions]
        return json_response(page._asdict() | {"decisions": decisions})

    def _card(self, item: Assessment) -> str:
        comment = item.comment
        return _render("item", item=item, record=self._record(comment.author_id, comment.community))

    def _record(self, author_id: str | None, community: str | None) -> dict[str, Any] | None:
        if not author_id:
            return None
        rules = self._settings.escalation
        author = Author(author_id, (rules.scope == "community" and community) or "")
        with self._reading:
            found = dict(self._store.append_and_read({author: ()}, {})).get(author)
            record = found and export_record(author, found, rules, time.time())
        if record:
            # An upheld comment that crossed no threshold has no strike, but counts as one.
            misses = [d | {"evidence": [d]} for d in record["decisions"] if d["points"]]
            record["strikes"] = sorted(record["strikes"] + misses, key=itemgetter("at"))
        return record


def _sign_out(*_: object) -> web.Response:
    response = json_response({})
    response.del_cookie(COOKIE, path="/desk")
    return response


def _file(request: web.Request, *_: object) -> web.Response:
    name = request.url.name
    return web.Response(text=(_HERE / name).read_text("utf-8"), content_type=_FILES[name])


def _read(kind: type[Message], body: bytes) -> Message:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise Refusal(400, describe_fault(error.errors()[0])) from None


def _render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def _html(template: str, **values: Any) -> web.Response:
    return web.Response(text=_render(template, **values), content_type="text/html")

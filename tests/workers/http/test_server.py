import json
import socket
import zlib
from contextlib import ExitStack
from select import select

import pytest

from douse.schemas.errors import UserError
from douse.schemas.settings import Http
from douse.workers.http.access import Access
from support.door import SERVE, Door
from support.tools import wait_for

MODERATE = "/v1/moderate"
COMMENT = {"id": 1, "text": "private words"}


def head(length):
    return f"POST {MODERATE} HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n".encode()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "localhost.example", ""])
def test_other_addresses_need_a_key(host):
    for key in (None, " \n"):
        with pytest.raises(UserError, match="DOUSE_HTTP__API_KEY"):
            Access(Http(host=host, api_key=key))
    Access(Http(host=host, api_key="k"))


def test_the_command_checks_the_address_first(tmp_path):
    # There is no such model, so nothing is bound even if the check is broken.
    door = Door(tmp_path, (*SERVE, "--host", "192.0.2.1", "--model", "absent"))
    assert door.process.wait(60) == 2
    [line] = door.log.splitlines()
    assert "DOUSE_HTTP__API_KEY" in line


def test_a_port_in_use_gets_one_line(door, tmp_path):
    second = Door(tmp_path, (*SERVE, "--port", str(door.port), "--model", "linear"))
    assert second.process.wait(60) == 2
    assert second.log.splitlines()[-1].startswith("douse: cannot listen")


def test_the_key_guards_every_call_and_is_never_logged(open_door):
    key = "s3cr+et/="
    door = open_door(DOUSE_HTTP__API_KEY=f"{key}\n", DOUSE_LOG__LEVEL="debug")
    paths = [MODERATE, "/v1/decisions", "/v1alpha1/comments:analyze"]
    for path in (*paths, "/v1alpha1/comments:suggestscore"):
        for query in ("", "?key=", "?key=s3cr", "?key=%ff"):
            assert door.post(path + query, COMMENT).status == 401
    assert door.post(MODERATE, COMMENT, Authorization="Bearer é").status == 401
    assert door.post(MODERATE, COMMENT, Authorization=f"Bearer {key}").status == 200
    assert door.post(f"{MODERATE}?key={key}", COMMENT).status == 200
    assert door.post(f"{MODERATE}?key=s3cr%2Bet%2F%3D", COMMENT).status == 200
    assert [door.get(path).status for path in ("/healthz", "/readyz", "/metrics")] == [
        200,
        200,
        401,
    ]
    with door.connect() as connection:
        connection.sendall(f"POST /?key={key} private words HTTP/9\r\n\r\n".encode())
        assert b" 400 " in connection.recv(100)
    published = door.log + door.get(f"/metrics?key={key}").body
    assert "s3cr" not in published
    assert "private" not in published


def test_without_a_key_web_pages_cannot_call(door):
    assert door.post(MODERATE, COMMENT, Origin="https://example.com").status == 403


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses_at_once(open_door):
    door = open_door(DOUSE_HTTP__QUEUE="9")
    door.hold()
    waiting = [door.send(MODERATE, {"id": n, "text": "idiot" * (n % 2)}) for n in range(8)]
    door.settle()
    refused = door.post(MODERATE, COMMENT)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    door.release()
    assert door.held().status == 200
    for n, answer in enumerate(waiting):
        [verdict] = answer().body["verdicts"]
        assert (verdict["id"], verdict["action"]) == (str(n), "block" if n % 2 else "allow")
    assert door.metric("douse_stage_seconds_count", stage="score") == 2
    assert door.metric("douse_batch_size_count") == 2
    assert door.metric("douse_comments_total") == 9
    assert door.post(MODERATE, [COMMENT] * 20).status == 200


def test_a_client_that_hangs_up_frees_its_place(open_door):
    door = open_door(DOUSE_HTTP__QUEUE="2")
    door.hold()
    body = json.dumps(COMMENT).encode()
    with door.connect() as connection:
        connection.sendall(head(len(body)) + body)
        door.settle()
        assert door.post(MODERATE, COMMENT).status == 429
    door.settle()
    answer = door.send(MODERATE, COMMENT)
    door.settle()
    door.release()
    assert answer().status == 200
    assert door.metric("douse_score_count", label="toxic") == 2


def test_slow_clients_are_cut_off(open_door):
    door = open_door(
        DOUSE_HTTP__TIMEOUT="3s", DOUSE_HTTP__IDLE_TIMEOUT="3s", DOUSE_OUTPUT__TEXT="true"
    )
    with door.connect() as silent, door.connect() as in_head, door.connect() as in_body:
        in_head.sendall(head(10)[:30])
        in_body.sendall(head(10) + b"{")
        assert door.post(MODERATE, COMMENT).status == 200
        assert silent.recv(1) == in_head.recv(1) == b""
        assert in_body.makefile("rb").read().startswith(b"HTTP/1.1 408")

    body = json.dumps([{"id": 1, "text": "." * 1500}] * 5000).encode()
    with door.connect() as never_reads:
        never_reads.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        never_reads.sendall(head(len(body)) + body)
        # Only a write shows that the other end has gone.
        with pytest.raises(ConnectionError):
            wait_for(lambda: not never_reads.send(b"\r\n"), "the cut", 30)


def test_large_bodies_in_hand_are_bounded_and_small_ones_still_pass(door):
    large = json.dumps(COMMENT).encode().ljust(8 * 2**20)
    with ExitStack() as uploads:
        connections = [uploads.enter_context(door.connect()) for _ in range(17)]
        for connection in connections:
            connection.sendall(head(len(large)) + large[:-1])
        [refused, *_], _, _ = select(connections, [], [], 30)
        assert b" 429 " in refused.recv(100)
        door.settle()
        assert door.post(MODERATE, COMMENT).status == 200
    wait_for(lambda: door.post(MODERATE, large).status == 200, "room", 30)


def test_malformed_http_gets_400_and_no_traceback(door):
    for request in (b"GET /a b c\r\n\r\n", b"GET /$discovery/rest HTTP/1.1\r\nHost: \xff\r\n\r\n"):
        with door.connect() as connection:
            connection.sendall(request)
            assert b" 400 " in connection.recv(100)
    assert door.send(MODERATE, b"not gzip", {"Content-Encoding": "gzip"})().status == 400
    door.settle()
    assert "exception" not in door.log


@pytest.mark.parametrize(("key", "status"), [("wrong", b" 401 "), ("secret", b" 413 ")])
def test_a_refused_body_is_not_inflated(open_door, key, status):
    door = open_door(DOUSE_HTTP__API_KEY="secret")
    deflate = zlib.compressobj(wbits=31)
    start, more = (deflate.compress(bytes(2**20)) + deflate.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    head = f"POST {MODERATE}?key={key} HTTP/1.1\r\nHost: h\r\nContent-Encoding: gzip\r\n"
    with door.connect() as connection:
        connection.sendall(f"{head}Content-Length: 8000000\r\n\r\n".encode() + start + more * 20)
        assert status in connection.recv(10_000)
        # A server that went on inflating would take all 7 GiB of this.
        with pytest.raises(ConnectionError):
            for _ in range(7000):
                connection.sendall(more)
    door.settle()
    assert "exception" not in door.log


def test_sigterm_answers_the_requests_in_hand_or_on_their_way(open_door):
    door = open_door()
    door.hold()
    queued = door.send(MODERATE, COMMENT)
    body = json.dumps(COMMENT).encode()
    request = head(len(body)) + body
    with door.connect(), door.connect() as unsent, door.connect() as half_sent:
        half_sent.sendall(request[:-5])
        door.settle()
        door.process.terminate()
        wait_for(lambda: "stopping" in door.log, "the stop")
        unsent.sendall(request)
        half_sent.sendall(request[-5:])
        door.release()
        assert (door.held().status, queued().status) == (200, 200)
        for connection in (unsent, half_sent):
            answer = connection.makefile("rb").read()
            assert answer.startswith(b"HTTP/1.1 200")
            assert b"Connection: close" in answer
        assert door.process.wait(10) == 0


def test_a_stuck_model_does_not_keep_the_server_from_stopping(open_door):
    door = open_door()
    door.hold()
    door.process.terminate()
    assert door.process.wait(20) == 0
    with pytest.raises(ConnectionError):
        door.held()

"""An OIDC token endpoint on loopback, for the client credentials grant. Its JWTs are unsigned."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus


def _segment(document):
    return base64.urlsafe_b64encode(json.dumps(document).encode()).rstrip(b"=").decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        basic = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if self.path != "/token":
            return self.answer(200, "<html>")
        if server.is_down:
            return self.answer(503, "{}")
        if [*map(unquote_plus, basic.split(":"))] != server.credentials:
            return self.answer(401, '{"error": "invalid_client"}')
        if form["grant_type"] != ["client_credentials"]:
            return self.answer(400, '{"error": "unsupported_grant_type"}')
        now = time.time()
        claims = {"sub": server.credentials[0], "iat": now - 1, "exp": now + server.lifetime}
        token = (
            f"{_segment({'alg': 'none'})}.{_segment(claims | {'scope': form.get('scope', [])})}."
        )
        server.issued.append(token)
        return self.answer(200, json.dumps({"access_token": token, "expires_in": server.lifetime}))

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class TokenServer(ThreadingHTTPServer):
    def __init__(self, client_id, secret, lifetime=600):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.credentials, self.lifetime = [client_id, secret], lifetime
        self.issued, self.is_down = [], False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

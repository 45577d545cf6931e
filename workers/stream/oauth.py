"""Tokens for SASL OAUTHBEARER: from an OIDC provider, or signed for Amazon MSK."""

import asyncio
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import quote_plus

from aiokafka import abc as aiokafka_abc
from aiokafka.errors import KafkaConnectionError
from kafka.net.sasl import oauth as kafka_oauth

from ...schemas.errors import UserError
from ...schemas.settings import Kafka

_TIMEOUT_SECONDS = 5.0
_UNSTATED_LIFETIME_SECONDS = 60.0
_RETRY_SECONDS = 1.0


class TokenProvider(kafka_oauth.AbstractTokenProvider):
    """For kafka-python. Renews a token at half its lifetime, and raises UserError without one."""

    def __init__(self, settings: Kafka) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._token = self._failure = ""
        self._renew_at = self._expires_at = 0.0

    def token(self) -> str:  # pyright: ignore[reportIncompatibleMethodOverride]
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    ask = _sign_for_msk if self._settings.aws_region else _ask_provider
                    self._token, lifetime = ask(self._settings)
                    self._renew_at, self._expires_at = now + lifetime / 2, now + lifetime
                    return self._token
                except UserError as error:
                    self._failure, self._renew_at = str(error), time.time() + _RETRY_SECONDS
            if time.time() >= self._expires_at:
                raise UserError(self._failure)
            return self._token

    def extensions(self) -> dict[str, str]:
        pairs = (self._settings.sasl_extensions or "").split(",")
        return dict(pair.split("=") for pair in pairs if pair)


class AsyncTokenProvider(aiokafka_abc.AbstractTokenProvider):
    """For aiokafka."""

    def __init__(self, provider: TokenProvider) -> None:
        self._provider = provider

    async def token(self) -> str:  # pyright: ignore[reportIncompatibleMethodOverride]
        try:
            return await asyncio.to_thread(self._provider.token)
        except UserError as error:
            # aiokafka retries this one. Any other would end its background tasks.
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._provider.extensions()


token_provider: Callable[[Any], TokenProvider] = cache(TokenProvider)
"""By Kafka's settings, so that all of a process's clients share one token."""


def _ask_provider(settings: Kafka) -> tuple[str, float]:
    """The client credentials grant of RFC 6749. Returns a token and its lifetime in seconds."""
    import httpx  # It takes 7 MB, which most workers can spare.

    assert settings.token_url and settings.username and settings.password
    try:
        response = httpx.post(
            settings.token_url,
            data={"grant_type": "client_credentials"}
            | ({"scope": settings.scope} if settings.scope else {}),
            auth=(quote_plus(settings.username), quote_plus(settings.password.get_secret_value())),
            timeout=_TIMEOUT_SECONDS,
        )
        if response.is_success:
            grant = response.json()
            lifetime = float(grant.get("expires_in") or _UNSTATED_LIFETIME_SECONDS)
            return grant["access_token"].strip(), lifetime
        cause = f"it answered {response.status_code}. Check USERNAME, PASSWORD and SCOPE"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = f"{type(error).__name__}: {error}"
    except (ValueError, KeyError, TypeError, AttributeError):
        cause = "its answer holds no access_token"
    raise UserError(f"no token from DOUSE_KAFKA__TOKEN_URL: {cause}")


def _sign_for_msk(settings: Kafka) -> tuple[str, float]:
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    except ImportError:
        raise UserError("AWS_MSK_IAM needs an extra: pip install 'douse[msk]'") from None
    try:
        token, expiry_ms = generate_auth_token(settings.aws_region)
    except Exception as error:  # With no credentials, the signer raises an AttributeError.
        raise UserError(
            f"cannot sign a token for MSK ({type(error).__name__}): check the AWS credentials"
        ) from None
    return token, expiry_ms / 1000 - time.time()

"""How both Kafka clients connect. Their keywords have the same names."""

import asyncio
import ssl
import time
from typing import Any

from ...schemas.errors import UserError
from ...schemas.settings import Kafka
from .oauth import AsyncTokenProvider, token_provider

MAX_RECORD_BYTES = 64 * 2**20
"""The clients' own limit, set high so that the broker's is the one that counts."""
MAX_REQUEST_BYTES = 1_000_000
"""For a request of several records. Azure Event Hubs hangs up on one of 1,046,528 bytes."""

_IDLE_MS = 180_000
"""Azure's load balancers drop an idle connection after 240 s, and tell neither end."""
_METADATA_SECONDS = 0.1
_TOKEN_PROVIDER = "sasl_oauth_token_provider"


def client_options(settings: Kafka) -> dict[str, Any]:
    """For kafka-python."""
    tls = settings.tls or bool(settings.ca_file or settings.cert_file or settings.aws_region)
    protocol = "SSL" if tls else "PLAINTEXT"
    options: dict[str, Any] = {
        "bootstrap_servers": settings.brokers.split(","),
        "client_id": "douse",
        "connections_max_idle_ms": _IDLE_MS,
        "security_protocol": f"SASL_{protocol}" if settings.sasl_mechanism else protocol,
    }
    if tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.token_url or settings.aws_region:
        options |= {"sasl_mechanism": "OAUTHBEARER", _TOKEN_PROVIDER: token_provider(settings)}
    elif settings.password:
        options |= {
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.password.get_secret_value(),
        }
    return options


def async_client_options(settings: Kafka) -> dict[str, Any]:
    """For aiokafka."""
    options = client_options(settings)
    if provider := options.get(_TOKEN_PROVIDER):
        options[_TOKEN_PROVIDER] = AsyncTokenProvider(provider)
    return options


def pace_metadata_requests(client: Any) -> None:
    """While a topic or a leader is missing, aiokafka asks for metadata with no pause at all."""
    update, last = client._metadata_update, 0.0

    async def paced(*arguments: Any) -> bool:
        nonlocal last
        await asyncio.sleep(last + _METADATA_SECONDS - time.monotonic())
        last = time.monotonic()
        return await update(*arguments)

    client._metadata_update = paced


def _tls_context(settings: Kafka) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except ssl.SSLError as error:
        raise UserError(
            "DOUSE_KAFKA__CA_FILE, CERT_FILE and KEY_FILE must be PEM files, the key unencrypted "
            f"and the certificate's own: {error}"
        ) from None
    return context

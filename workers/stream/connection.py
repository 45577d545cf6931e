"""One group of settings, for both Kafka clients: their keywords have the same names."""

import ssl
from typing import Any

from ...schemas.errors import UserError
from ...schemas.settings import Kafka


def client_options(settings: Kafka) -> dict[str, Any]:
    tls = settings.tls or bool(settings.ca_file or settings.cert_file)
    options: dict[str, Any] = {
        "bootstrap_servers": settings.brokers.split(","),
        "client_id": "douse",
        "security_protocol": "SSL" if tls else "PLAINTEXT",
    }
    if tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.password:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.password.get_secret_value(),
        }
    return options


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

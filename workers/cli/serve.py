"""douse serve."""

from typing import Annotated

import typer

from ...schemas.environment import load_settings
from ..http.server import run
from ..observe.logs import configure_logging
from .options import Device, Model


def serve(
    port: Annotated[int | None, typer.Option(help="8080 by default. 0 picks a free one.")] = None,
    host: Annotated[
        str | None, typer.Option(help="Loopback by default. Others need DOUSE_HTTP__API_KEY.")
    ] = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Give verdicts over HTTP, and stand in for the Perspective API. Needs no Kafka."""
    settings = load_settings(
        {
            "DOUSE_HTTP__PORT": port,
            "DOUSE_HTTP__HOST": host,
            "DOUSE_MODEL": model,
            "DOUSE_DEVICE": device,
        }
    )
    configure_logging(settings.log)
    run(settings)

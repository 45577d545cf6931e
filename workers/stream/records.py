from .kafka_records import Fetched  # noqa: F401

"""Keeps the rules in step with their file."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from ....schemas.errors import UserError
from ...observe import metrics
from .loading import load_rules
from .ruleset import RuleSet

log = logging.getLogger(__name__)

_SETTLE_SECONDS = 1.0
"""A file that changed more recently may be half written, and still be valid."""


class RulesWatcher:
    def __init__(self, path: Path, labels: Sequence[str]) -> None:
        """Raises UserError. Later mistakes are logged, and the rules stay as they were."""
        self._path, self._labels = path.absolute(), labels
        self._version = self._stat()
        self.rules = load_rules(path, labels)
        self.frozen = False
        """Set this to keep the rules as they are, as a replay must."""

    def current(self) -> RuleSet:
        if self.frozen or (version := self._stat()) == self._version:
            return self.rules
        if version and abs(time.time() - version[0]) < _SETTLE_SECONDS:
            return self.rules
        self._version = version
        try:
            self.rules = load_rules(self._path, self._labels)
        except UserError as error:
            log.error("keeping the old rules: %s", error)
            metrics.RULES_STALE.set(1)
        else:
            log.info("loaded %d rules from %s", len(self.rules.rules), self._path)
            metrics.RULES_STALE.set(0)
        return self.rules

    def _stat(self) -> tuple[float, ...] | None:
        """Through symlinks: Kubernetes updates a ConfigMap by swapping one."""
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_mtime, stat.st_ctime_ns, stat.st_ino, stat.st_size

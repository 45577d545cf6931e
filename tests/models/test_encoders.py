import multiprocessing
import subprocess
import sys

import numpy as np
import psutil
import pytest

from douse.models.encoders import Encoders
from douse.models.text.vocabulary import MARKS, Vocabulary

VOCABULARY = Vocabulary([*MARKS, "you", "idiot", "thanks"], ["idiot"])
TEXTS = [f"{'thanks ' * (size % 90)}you 1d10t \ud83d {size}" for size in range(5000)]


def ids_of(chunks):
    return [
        ids[at : at + size].tolist() for ids, *spans in chunks for at, size in np.transpose(spans)
    ]


def test_processes_give_the_same_ids_and_are_replaced_when_one_dies():
    expected, others = ids_of([VOCABULARY.encode(TEXTS)]), set(multiprocessing.active_children())
    encoders = Encoders(VOCABULARY, processes=2)
    assert ids_of(encoders.encode(TEXTS[:5])) == expected[:5]
    assert set(multiprocessing.active_children()) == others
    assert ids_of(encoders.encode(TEXTS)) == expected
    next(encoders.encode(TEXTS[::-1]))  # A caller that stops halfway leaves replies unread.
    assert ids_of(encoders.encode(TEXTS)) == expected
    for process in set(multiprocessing.active_children()) - others:
        process.kill()
    with pytest.raises((EOFError, ConnectionError)):
        list(encoders.encode(TEXTS))
    assert ids_of(encoders.encode(TEXTS)) == expected


def test_no_process_outlives_a_killed_parent():
    code = (
        "from douse.models.encoders import *; encoders = Encoders(Vocabulary(), 2);"
        "list(encoders.encode(['x' * 1000] * 1000)); print(flush=True); input()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) >= 2
        parent.kill()
        # The pipes close when the last child has gone.
        assert parent.communicate(timeout=60) == (b"", b"")

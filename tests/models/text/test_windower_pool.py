import multiprocessing
import subprocess
import sys
from concurrent.futures import BrokenExecutor
from itertools import pairwise

import numpy as np
import psutil
import pytest

from douse.models.text.vocabulary import MARKS, Vocabulary
from douse.models.text.windower_pool import WindowerPool
from douse.models.text.windows import Windower

WINDOWER = Windower(Vocabulary([*MARKS, "you", "idiot", "thanks"], ["idiot"]), window=40)
TEXTS = [f"{'thanks ' * (size % 90)}you. 1d10t \ud83d {size}" for size in range(5000)]


def ids_of(chunks):
    """For each text, the ids of each of its windows."""
    texts = []
    for (ids, *spans), firsts in chunks:
        windows = [ids[at : at + size].tolist() for at, size in np.transpose(spans)]
        texts += [windows[first:end] for first, end in pairwise([*firsts, len(windows)])]
    return texts


def test_processes_give_the_same_ids_and_are_replaced_when_one_dies():
    expected, others = ids_of([WINDOWER.cut(TEXTS)]), set(multiprocessing.active_children())
    pool = WindowerPool(WINDOWER, processes=2)
    assert ids_of(pool.cut(TEXTS[:5])) == expected[:5]
    assert set(multiprocessing.active_children()) == others
    assert ids_of(pool.cut(TEXTS)) == expected
    by_sentence = [ids_of([WINDOWER.cut(text.split(". "))]) for text in TEXTS]
    assert ids_of(pool.cut(TEXTS, True)) == [first + second for first, second in by_sentence]
    next(pool.cut(TEXTS[::-1]))  # A caller that stops halfway leaves replies unread.
    assert ids_of(pool.cut(TEXTS)) == expected
    for process in set(multiprocessing.active_children()) - others:
        process.kill()
    with pytest.raises(BrokenExecutor):
        list(pool.cut(TEXTS))
    assert ids_of(pool.cut(TEXTS)) == expected


def test_no_process_outlives_a_killed_parent():
    code = (
        "from douse.models.text.windower_pool import *;"
        "pool = WindowerPool(Windower(Vocabulary(), 99), 2);"
        "list(pool.cut(['x' * 1000] * 1000)); print(flush=True); input()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) >= 2
        parent.kill()
        # The pipes close when the last child has gone.
        assert b"Traceback" not in parent.communicate(timeout=60)[1]


def test_a_child_process_with_a_pool_exits():
    code = (
        "from douse.models.text.windower_pool import *;"
        "pool = WindowerPool(Windower(Vocabulary(), 99), 2);"
        "cut = lambda: list(pool.cut(['x' * 1000] * 1000));"
        "child = multiprocessing.get_context('fork').Process(target=cut);"
        "child.start(); child.join(); print(child.exitcode)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], timeout=60) == b"0\n"

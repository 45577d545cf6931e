"""Reads denials, threats and identities, for models that cannot learn word order themselves.

Each word of a vocabulary has a role, which its model stores as a letter, so the letters are part of
the stored format. A pattern of roles puts a stand-in in a word's place, and training weighs that.
"""

import re

import numpy as np
from numpy.typing import NDArray

from .characters import START

DENIED, THREAT, ANYONE = STAND_INS = ("¬", "×", "¥")

OTHER = "_"
UNKIND, HOSTILE = "h", "H"
"""Adjectives and verbs, which are denied even with no article: "not stupid"."""
UNKIND_NOUN, HOSTILE_NOUN = "i", "I"
"""With no article, these are aimed at the reader: "I did not, idiot"."""
FOUL = "f"
"""Counts whether denied or not."""
HARM = "k"
IDENTITY = "g"
GRAMMAR = {
    "^": START,
    "-": DENIED,
    "!": THREAT,
    "?": ANYONE,
    "N": "nobody",
    "n": "not never hardly isn't isnt aren't arent wasn't wasnt weren't ain't aint "
    "don't dont didn't didnt doesn't doesnt won't wont wouldn't wouldnt",
    "q": "why",
    "v": "think thinks thought believe say says saying said call calls calling called mean meant",
    "e": "i we someone somebody",
    "E": "i'm im i'll we'll we're",
    "y": "you u",
    "Y": "you're youre ur your",
    "z": "yourself urself yourselves",
    "p": "he she they him her them anyone",
    "P": "he's she's they're",
    "t": "that this it",
    "T": "that's thats it's",
    "b": "are r is am was were",
    "w": "will shall should must ought need deserve",
    "B": "be get",
    "D": "killed murdered shot hanged hung gassed beaten stabbed raped tortured executed",
    "a": "a an some",
    "m": "really very too at all ever exactly actually complete total such going gonna want to "
    "being",
    "s": "so",
    "K": "shoot cut burn",  # harmless before an article: "shoot you an email"
    "&": "and",
    "c": "cancer plague disease virus apes",
    "C": "gas eradicate deport",
    "o": "family wife husband kids children neck throat legs arms head skull jaw bones house",
}

# Each pattern that scans a whole batch opens with one fixed letter, which is ten times as fast.
_DENIED = rb""" m?
    (?: v t? (?: [eyp]b | [EYP] | [eyp](?=a) ) | t )?  # don't think that you are, never called you
    [msf]{0,3}
    (?: a [mf]{0,2} ([hH]{0,2}[hHiI]) | ([hHkKD]) )"""
_NOT = re.compile(rb"n (?<!qn)" + _DENIED, re.VERBOSE)
_NOBODY = re.compile(rb"N (?=m?v)" + _DENIED, re.VERBOSE)
_PAUSE = re.compile(rb"\n|! ")
_HARM = re.compile(rb"k(?:(z)|y|Y[^^]?o)")  # not "kill your battery"
_DOUBTFUL_HARM = re.compile(rb"K(?:(z)|y(?!a)|Y[^^]?o)")
_WISHED_HARM = re.compile(rb"ywm?(BD)")  # you deserve to be shot
_IDENTITY = re.compile(rb"g")

_INTENT = re.compile(rb"(?:E|[eE][bwmf]{1,4}|y_?&f?)$")  # I am going to, find you and
_ABUSE = re.compile(
    rb"""[HIfkKD]
    | (?:y|[yt]b|[YT]) [ms]{0,2} a? g  # you are gay, that's so gay
    | g _? b .? c | C .? g  # they are a plague, deport them""",
    re.VERBOSE,
)
_REACH = 6


class Context:
    def __init__(self, roles: NDArray[np.uint8]) -> None:
        self._roles = roles
        self._denied, self._threat, self._anyone = map(roles.tobytes().index, b"-!?")

    def __call__(
        self, ids: NDArray[np.int32], folded: bytearray, places: NDArray[np.int64]
    ) -> NDArray[np.int32]:
        """Changes `ids`, whose words begin at `places` in the `folded` text."""
        roles = bytearray(self._roles.take(ids))
        for denial in (*_NOT.finditer(roles), *_NOBODY.finditer(roles)):
            if _PAUSE.search(folded, places[denial.start()], places[denial.end() - 1]):
                continue  # No I don't, stupid.
            start, end = denial.span(denial.lastindex or 0)
            ids[start:end], roles[start:end] = self._denied, b"-" * (end - start)
        for harm in (*_HARM.finditer(roles), *_DOUBTFUL_HARM.finditer(roles)):
            if harm[1] or _INTENT.search(roles, harm.start() - _REACH, harm.start()):
                ids[harm.start() : harm.end()] = self._threat
        for harm in _WISHED_HARM.finditer(roles):
            ids[harm.start(1) : harm.end(1)] = self._threat
        # Which identity is named counts only beside abuse.
        for identity in _IDENTITY.finditer(roles):
            place = identity.start()
            before = roles[max(place - _REACH, 0) : place].rpartition(b"^")[2]
            after = roles[place : place + _REACH + 1].partition(b"^")[0]
            if not _ABUSE.search(before + after):
                ids[place] = self._anyone
        return ids

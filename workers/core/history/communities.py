"""Where records are kept by community, gets a decision that names none to its strike's record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ....schemas.decision import Decision
from .entries import Author, Entry, Ruling, Strike
from .store import Store


def with_communities(store: Store, decisions: Sequence[Decision]) -> list[Decision]:
    """A decision that names no community becomes one for each record that knows its comment."""
    unplaced = {(d.author_id, d.id) for d in decisions if d.author_id and not d.community}
    if not unplaced:
        return [*decisions]
    ids = {author_id for author_id, _ in unplaced}
    authors = [*map(Author, ids), *store.community_records(ids)]
    places: dict[tuple[str | None, str], set[str]] = defaultdict(set)
    for author, log in store.append_and_read(dict.fromkeys(authors, ()), {}):
        for _, entry in log.entries:
            known = author.community or isinstance(entry, Strike)
            if known and (key := (author.id, entry.comment[1])) in unplaced:
                places[key].add(author.community)
    placed: list[Decision] = []
    for decision in decisions:
        found = places[decision.author_id, decision.id]
        if decision.community or not found or "" in found:
            placed.append(decision)
        else:
            placed += [decision.model_copy(update={"community": name}) for name in sorted(found)]
    return placed


def with_early_rulings(
    store: Store, strikes: Mapping[Author, Sequence[Strike]]
) -> dict[Author, list[Entry]]:
    """The strikes, after the rulings that came before them and named no community."""
    unplaced = {Author(author.id): () for author in strikes if author.community}
    early: dict[tuple[str, str], list[Ruling]] = defaultdict(list)
    for author, log in store.append_and_read(unplaced, {}):
        struck = {comment for comment, _ in log.strikes}
        for _, entry in log.entries:
            if isinstance(entry, Ruling) and entry.comment not in struck:
                early[author.id, entry.comment[1]].append(entry)
    additions: dict[Author, list[Entry]] = defaultdict(list)
    for author, theirs in strikes.items():
        for strike in theirs:
            rulings = early.get((author.id, strike.comment[1]), ())
            additions[author] += [*(r._replace(comment=strike.comment) for r in rulings), strike]
    return additions

"""What the name of a column or a file says of its nodes: `userId` and `users.csv` hold users."""

import re
from dataclasses import dataclass
from enum import IntEnum

from fewnode.tables.columns import END_NAMES


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


# These stand beside a node of the other end's kind, as a friend does beside a user.
_PEERS = _vocabulary(
    """friend follower followee followed following contact colleague partner spouse manager boss supervisor
    mentor mentee advisor referrer referee inviter invitee caller callee payer payee trustor trustee coauthor
    collaborator winner loser opponent sender recipient receiver"""
)
_ROLES = _vocabulary(
    """parent child ancestor descendant neighbor neighbour cited citing citation reference referenced ref
    related similar linked link other reply retweet predecessor successor next previous prev dependency
    dependent prerequisite duplicate subject object left right first second bought viewed regulator"""
)
_PEOPLE = _PEERS | _vocabulary(
    """user customer client member account person player student teacher patient doctor employee author writer
    actor director artist reviewer buyer seller merchant vendor supplier owner visitor subscriber voter"""
)
_THINGS = _vocabulary(
    """item product movie film book song track album game app video recipe paper article document post comment
    tweet page topic tag hashtag keyword word term genre category brand venue journal conference course skill
    job project repo repository group club team event forum subreddit channel device ip card phone email
    address order transaction store shop business restaurant company organization institution city country
    location place gene protein drug disease compound pathway symptom sku"""
)
_ID_WORDS = _vocabulary("id key uuid guid no nr num number idx index code")
_FILLERS = _ID_WORDS | {word for pair in END_NAMES for word in pair} - _PEERS - _ROLES
_FILLERS |= _vocabulary(
    "node vertex name title label column col unnamed table data list part the frame edge csv"
)


class Certainty(IntEnum):
    WORD = 0
    NOUN = 1
    DECLARED = 2


@dataclass(frozen=True)
class Noun:
    """The name of a kind of node, or an empty one, and how sure it is that it names a kind at all."""

    name: str = ""
    certainty: Certainty = Certainty.WORD

    @classmethod
    def of_column(cls, column: str) -> "Noun":
        """From Neo4j's `:ID(User)`, or else the last word that is no filler."""
        if declared := re.search(r":(?:START_|END_)?ID\((.+?)\)", column, re.I):
            return cls(declared[1], Certainty.DECLARED)
        return cls._of(_telling_words(column), says_id(column))

    @classmethod
    def of_title(cls, title: str) -> "Noun":
        """From a file's name, or a cell that names a kind."""
        return cls._of([_singular(word) for word in _telling_words(title)], False)

    @classmethod
    def _of(cls, words: list[str], has_ids: bool) -> "Noun":
        known = [word for word in words if word in _PEOPLE or word in _THINGS]
        if not words:
            return cls()
        return cls((known or words)[-1], Certainty.NOUN if known or has_ids else Certainty.WORD)

    @property
    def key(self) -> str:
        return _singular(self.name.casefold())

    @property
    def is_person(self) -> bool:
        return self.key in _PEOPLE

    def contradicts(self, other: "Noun") -> bool:
        """Whether one is a person and the other a thing."""
        return any(a.is_person and b.key in _THINGS for a, b in ((self, other), (other, self)))


def end_nouns(source: str, target: str) -> tuple[Noun, Noun]:
    """The kinds that the names of an edge's two columns give. They are equal where both ends are of one."""
    nouns = Noun.of_column(source), Noun.of_column(target)
    if Certainty.DECLARED in (noun.certainty for noun in nouns) or nouns[0].contradicts(nouns[1]):
        return nouns
    words = _telling_words(source), _telling_words(target)
    if not all(words):
        return Noun(), Noun()
    if plain := [noun for noun, own in zip(nouns, words, strict=True) if own[-1] not in _ROLES | _PEERS]:
        # `team_home` and `team_away` differ in their part, `movie_id` and `movie_studio_id` in their kind.
        if len(plain) == 1 or (set(words[0]) & set(words[1]) and len(words[0]) == len(words[1])):
            return plain[0], plain[0]
        if nouns[0].key == nouns[1].key:
            return Noun._of(words[0][-1:], says_id(source)), Noun._of(words[1][-1:], says_id(target))
        return nouns
    return Noun(), Noun()


def names_nodes(column: str) -> bool:
    """Whether a column's name is one that ids go by."""
    known = Noun.of_column(column).certainty > Certainty.WORD
    return known or not (_ROLES | _ID_WORDS).isdisjoint(words_of(column))


def says_id(column: str) -> bool:
    return not _ID_WORDS.isdisjoint(words_of(column))


def words_of(name: str) -> list[str]:
    """In lower case, without digits. `userId`, `user_id` and `userid` are the same two words."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    joined = (word.endswith("id") and word[:-2] in _PEOPLE | _THINGS | _ROLES | _FILLERS for word in words)
    return [
        part
        for word, two in zip(words, joined, strict=True)
        for part in ([word[:-2], "id"] if two else [word])
    ]


def _telling_words(name: str) -> list[str]:
    words = words_of(name)
    return [
        word for word in words if (len(word) > 1 or not word.isascii()) and _singular(word) not in _FILLERS
    ]


def _singular(word: str) -> str:
    forms = [word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)]
    known = (form for form in forms if form in _PEOPLE or form in _THINGS)
    return "person" if word == "people" else next(known, re.sub(r"(?<=..[^sui])s$", "", word))

"""What a column's name says about its role."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache

# For each role, the usual names and then the less sure ones. The first line with a match decides.
# Letter case, punctuation and a last word "id" do not count.
_ROLES = {
    "item": (
        "item task",
        "unit instance example case sample stimulus object image document doc question subject "
        "patient itemname hit",
        "id nr no number uid uuid file filename url imageurl",
    ),
    "rater": (
        "rater worker annotator coder",
        "judge reviewer observer labeler labeller reader grader assessor evaluator performer "
        "contributor ratername annotatorname completedby",
        "user username participant respondent expert",
    ),
    "label": (
        "label rating",
        "annotation answer response judgment judgement vote choice code grade verdict decision",
        "score class category value",
    ),
    "seconds": (
        "seconds",
        "secs leadtime timespent timetaken responsetime worktimeinseconds durationseconds",
    ),
    "timestamp": (
        "timestamp",
        "ratedat submittedat submittime completedat",
        "createdat datetime",
    ),
    "question": ("question criterion criteria aspect dimension metric",),
    "tags": ("tag tags labels",),
    "group": ("group",),
    "text": ("text",),
    "gold": (
        "gold golden goldlabel goldstandard goldanswer truth groundtruth gt truelabel trueclass "
        "correctlabel correctanswer",
    ),
    "counts": ("n count counts freq frequency",),
}
_TIERS = {role: [set(tier.split()) for tier in tiers] for role, tiers in _ROLES.items()}

# One of these words in a name marks a column that holds the answer, in whatever table.
_ANSWER = "gold golden truth groundtruth label labels majority consensus adjudicated"
# These mark a result worked out from the ratings, but only in the table that holds the ratings.
_SUMMARY = (
    "true correct answer expected supposed reference final agreed solution target vote votes "
    "agreement disagreement mean average avg median mode sum total var variance sd "
    "std stdev min max"
)
_BOOKKEEPING = (
    "id uuid index row url link path file filename date time created updated status batch "
    "comment comments note notes remark remarks feedback email confidence certainty"
)


@lru_cache(maxsize=4096)
def words(name: Hashable) -> tuple[str, ...]:
    """The lower-case words of a name, split at punctuation, digits and camel case."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", str(name)))
    return tuple(re.findall(r"[^\W\d_]+|\d+", text.casefold()))


def plain(name: Hashable) -> str:
    """A name without its letter case and punctuation."""
    return "".join(words(name))


def named(columns: Iterable[Hashable], role: str, tiers: int | None = None) -> list[Hashable]:
    """The columns with the surest names for a role, looking at the first `tiers` lines of names."""
    names = {column: plain(column) for column in columns}
    for tier in _TIERS[role][:tiers]:
        found = [c for c, name in names.items() if name in tier or name.removesuffix("id") in tier]
        if found:
            return found
    return []


def mentions(name: Hashable, role: str, tiers: int | None = None) -> bool:
    """Whether some word of a name, singular or plural, is a name for the role."""
    return bool(named([word.removesuffix("s") for word in words(name)], role, tiers))


def numbered(columns: Iterable[Hashable]) -> dict[int, dict[str, Hashable]]:
    """For each number in a column's name, the columns that have it, by their names without it."""
    slots: dict[int, dict[str, Hashable]] = defaultdict(dict)
    for name in columns:
        if parts := re.fullmatch(r"(.*?)[_ -]?(\d+)(\D*)", str(name)):
            slots[int(parts[2])][parts[1] + parts[3]] = name
    return slots


def is_unnamed(name: Hashable) -> bool:
    """Whether a heading is blank, or is what pandas or R call a saved index."""
    return bool(re.fullmatch(r"|Unnamed: \d+|\.\.\.\d+|index|level_0|__index_level_0__", str(name)))


def is_answer(name: Hashable) -> bool:
    """Whether a name says that the column holds the items' labels."""
    return _has_word(name, _ANSWER) or bool(named([name], "gold"))


def is_summary(name: Hashable) -> bool:
    """Whether a column beside the ratings may have been worked out from them."""
    return _has_word(name, _SUMMARY)


def is_bookkeeping(name: Hashable) -> bool:
    """Whether a column beside the ratings records how they were collected."""
    return is_unnamed(name) or _has_word(name, _BOOKKEEPING)


def _has_word(name: Hashable, vocabulary: str) -> bool:
    return not set(words(name)).isdisjoint(vocabulary.split())

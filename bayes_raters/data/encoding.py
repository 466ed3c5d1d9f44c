"""From tables and text to numbers, by rules learned from training rows alone."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.ids import match, recode
from bayes_raters.data.items import Items

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FAR = 4.5
"""Robust standard deviations from the median. Normal values lie further once in 150,000."""

MAX_TERMS = 20_000
MAX_TRIGRAMS = 10_000
MAX_LEVELS = 1_000
_TOKENS = {"token_pattern": r"(?u)\b\w+\b", "ngram_range": (1, 2)}


@dataclass(frozen=True, eq=False)
class Encoder:
    """How each column of an items table becomes centred numbers of comparable size.

    Attributes
    ----------
    numeric
        The numeric columns that vary, each with its `median` (which fills its gaps), the `reach`
        around it beyond which values grow logarithmically, and the `mean` and `sd` after that.
    levels
        For each column of categories, the share of every level that was seen at least twice.
    terms, idf
        The words and word pairs of the text column, with their inverse document frequencies.
    column_scale
        The factor for each column of a sparse feature matrix.
    notes
        What was done, for the fit's summary.
    level_size
        What marks a level. By default, two equal levels weigh as much as one standardised number.
    trigrams, trigram_idf
        The runs of three characters within the text's words, by which a rare or unseen word is like
        others (Cavnar and Trenkle, 1994). Their inverse document frequencies are scaled so that,
        over the training texts, they weigh as much as the terms.
    """

    numeric: list[Any]
    median: Floats
    reach: Floats
    mean: Floats
    sd: Floats
    levels: dict[Any, dict[str, float]]
    terms: list[str]
    idf: Floats
    column_scale: Floats
    notes: list[str]
    level_size: float = 2**0.5
    trigrams: list[str] = field(default_factory=list)
    trigram_idf: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def learn(cls, items: Items, robust: bool = True) -> Encoder:
        """Learn the rules from these items. Without `robust`, numbers are only z-scored."""
        table = items.table
        names = np.fromiter(table.columns.tolist(), object, table.shape[1])
        is_number = np.array([_is_number(kind) for kind in table.dtypes.tolist()], bool)
        values = _numbers(table if is_number.all() else table.loc[:, is_number])
        top, bottom = np.fmax.reduce(values, axis=0), np.fmin.reduce(values, axis=0)
        varies = top - bottom > 1e-13 * np.abs(top)
        numeric, values = names[is_number][varies], values[:, varies]
        gaps = np.isnan(values).any(axis=0)
        median, reach = _centre_and_reach(values, robust, bool(gaps.any()))
        tamed = _tame(values, median, reach)

        levels = {name: _shares(table[name]) for name in names[~is_number]}
        constant = [*names[is_number][~varies], *(name for name in levels if not levels[name])]
        levels = {name: shares for name, shares in levels.items() if shares}
        terms, idf, trigrams, trigram_idf = _vocabulary(items.text)
        findings = {
            "Constant, so left out": constant,
            "Missing cells filled with the median": numeric[gaps],
            "Long tails compressed": numeric[(np.abs(tamed) > 2 * reach).any(axis=0)],
            "Read as categories": list(levels),
        }
        notes = [f"{k} ({len(v)}): {listing(v, 3)}" for k, v in findings.items() if len(v)]
        if items.text is not None:
            notes.append(
                f"Text: TF-IDF of {len(terms):,} words and word pairs, and {len(trigrams):,} "
                "character trigrams"
            )
        spread = tamed.std(axis=0, ddof=1) if len(numeric) else np.empty(0)
        return cls(
            numeric.tolist(), median, reach, tamed.mean(axis=0), spread, levels, terms, idf,
            _column_scale(items.matrix), notes, trigrams=trigrams, trigram_idf=trigram_idf,
        )  # fmt: skip

    @property
    def dense_names(self) -> list[Any]:
        """The names of the columns of `dense`."""
        categories = [f"{name}={level}" for name, seen in self.levels.items() for level in seen]
        return [*self.numeric, *categories]

    @property
    def sparse_names(self) -> list[str]:
        """The names of the columns of `sparse`. Trigrams are in square brackets."""
        columns = (f"column {n}" for n in range(len(self.column_scale)))
        return [*self.terms, *(f"[{trigram}]" for trigram in self.trigrams), *columns]

    @property
    def names(self) -> list[Any]:
        """The names of the columns of `matrix`."""
        return [*self.dense_names, *self.sparse_names]

    def contrasts(self) -> Floats:
        """Row by row, `dense` for one level of a category or one standard deviation of a number."""
        from scipy.linalg import block_diag

        levels = [np.eye(len(s)) - list(s.values()) for s in self.levels.values()]
        return block_diag(np.eye(len(self.numeric)), *(self.level_size * each for each in levels))

    def whole_words(self) -> tuple[Ints, csr_array]:
        """The columns of `sparse` that a reader can follow, and what each brings to all columns.

        A word brings its trigrams, as in a text of typical length. So a trigram stands alone only
        if no known word has it, as with punctuation, emoji and scripts that have no spaces.
        """
        from scipy import sparse

        size = len(self.sparse_names)
        words = ["" if " " in term else term for term in self.terms]
        word, trigram = (spelled := _trigram_counts(words, self.trigrams)[0].tocoo()).coords
        brought = (1 + np.log(spelled.data)) * self.trigram_idf[trigram] / self.idf[word]
        within = len(words) + trigram
        whole = sparse.eye_array(size, format="csr")
        whole += sparse.csr_array((brought, (word, within)), (size, size))
        shown = np.setdiff1d(np.arange(size), within)
        return shown, whole[shown]

    def dense(self, items: Items) -> Floats:
        """Numbers and categories. A missing or unseen category counts as the average one."""
        table = items.table
        present = set(table.columns.tolist())
        if missing := [name for name in [*self.numeric, *self.levels] if name not in present]:
            raise InputError(
                f"The items lack {len(missing)} of the fit's feature columns: {listing(missing)}. "
                "Add them, named as when fitting."
            )
        numbers = table if table.columns.tolist() == self.numeric else table[self.numeric]
        blocks = [(_tame(_numbers(numbers), self.median, self.reach) - self.mean) / self.sd]
        for name, shares in self.levels.items():
            codes, spelled = pd.factorize(_as_text(table[name]))
            level = recode(codes, match(spelled, pd.Index(list(shares))))[:, None]
            centred = (level == np.arange(len(shares))) - np.fromiter(shares.values(), float)
            blocks.append(self.level_size * centred * (level >= 0))
        return np.hstack(blocks)

    def sparse(self, items: Items) -> csr_array | None:
        """Text and sparse features, in rows of about unit length; None if there are neither."""
        if not (self.terms or self.trigrams or len(self.column_scale)):
            return None
        from scipy import sparse

        blocks = []
        if self.terms or self.trigrams:
            if items.text is None:
                raise InputError("The fit uses text: give the items a 'text' column.")
            documents = _documents(items.text)
            kinds = [
                (_term_counts, self.terms, self.idf),
                (_trigram_counts, self.trigrams, self.trigram_idf),
            ]
            parts = [
                _tf_idf(count(documents, known)[0], idf) for count, known, idf in kinds if known
            ]
            blocks += [_unit_rows(part) / len(parts) ** 0.5 for part in parts]
        if width := len(self.column_scale):
            if items.matrix is None or items.matrix.shape[1] != width:
                raise InputError(
                    f"The fit uses a sparse matrix of {width:,} features: pass "
                    "Items.from_frame(items, features=matrix) with the same columns."
                )
            blocks.append(items.matrix @ sparse.diags_array(self.column_scale))
        return sparse.csr_array(sparse.hstack(blocks))

    def matrix(self, items: Items) -> Floats | csr_array:
        """All features side by side; sparse if any of them are."""
        dense, wide = self.dense(items), self.sparse(items)
        if wide is None:
            return dense
        from scipy import sparse

        return sparse.hstack([sparse.csr_array(dense), wide], format="csr")


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def _numbers(table: pd.DataFrame) -> Floats:
    try:
        return table.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        name = next(n for n in table if not _is_number(table[n].dtype))
        raise InputError(
            f"Feature {name!r} held numbers when fitting, and now has "
            f"{listing(table[name].dropna().unique(), 3)}. Give numbers, or leave cells empty."
        ) from error


def _centre_and_reach(values: Floats, robust: bool, gaps: bool) -> tuple[Floats, Floats]:
    if not values.size:
        return np.empty(0), np.empty(0)
    levels = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
    if gaps:
        bottom, low, median, high, top = np.nanquantile(values, levels, axis=0)
    else:  # The same quantiles, several times faster.
        ranked, places = np.sort(values, axis=0), levels * (len(values) - 1)
        below, above = ranked[np.floor(places).astype(int)], ranked[np.ceil(places).astype(int)]
        bottom, low, median, high, top = below + (places % 1)[:, None] * (above - below)
    if not robust:
        return median, np.full(len(median), np.inf)
    # Two estimates of a normal's standard deviation. One alone is too often low by chance.
    spread = np.maximum((high - low) / 1.349, (top - bottom) / 2.563)
    flat = np.flatnonzero(spread <= 1e-13 * np.abs(median))
    if len(flat):
        spread[flat] = np.nanstd(values[:, flat], axis=0)
    # A column that is well behaved stays linear over the whole of its usual range.
    heavy = np.mean(np.abs(values - median) > FAR * spread, axis=0) > 0.0005
    return median, np.where(heavy, 1, FAR) * spread


def _tame(values: Floats, median: Floats, reach: Floats) -> Floats:
    centred = values - median
    centred[np.isnan(centred)] = 0
    rows, columns = np.nonzero(np.abs(centred) > reach)
    far, limit = centred[rows, columns], reach[columns]
    centred[rows, columns] = np.sign(far) * limit * (1 + np.log(np.abs(far) / limit))
    return centred


def _as_text(column: pd.Series) -> pd.Series:
    """Values as text, with 1.0 as "1": a column of codes with a gap is read as floats."""

    def spell(value: Any) -> str:
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return column.astype(object).map(spell, na_action="ignore")


def with_declared_categories(items: Items, rows: Ints) -> Items:
    """The items, with the columns that pass as categories on these `rows` passing on any fewer."""
    names = [name for name, kind in items.table.dtypes.items() if not _is_number(kind)]
    columns = (items.table[name].iloc[rows] for name in names)
    kinds = {c.name: "category" for c in columns if not _too_many(c, _as_text(c).value_counts())}
    return replace(items, table=items.table.astype(kinds)) if kinds else items


def _too_many(column: pd.Series, counts: pd.Series) -> bool:
    """Whether a column looks like ids or free text. One of pandas' category type is trusted."""
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    return len(counts) > MAX_LEVELS or (len(counts) > max(counts.sum() / 2, 5) and not declared)


def _shares(column: pd.Series) -> dict[str, float]:
    """The share of each level that occurs twice or more; nothing for a constant column."""
    counts = _as_text(column).value_counts().sort_index()
    if _too_many(column, counts):
        raise InputError(
            f"Feature {column.name!r} has {len(counts):,} different values, such as "
            f"{listing(counts.index, 2)}: too many for categories. Name the column 'text' to use "
            "its words, turn it into numbers, or remove it."
        )
    shares = counts[counts > 1] / counts[counts > 1].sum()
    return shares.to_dict() if len(counts) > 1 else {}


def _documents(text: pd.Series) -> list[str]:
    return _as_text(text).fillna("").tolist()


def _vocabulary(text: pd.Series | None) -> tuple[list[str], Floats, list[str], Floats]:
    """The terms and the trigrams, each with their inverse document frequencies."""
    if text is None:
        return [], np.empty(0), [], np.empty(0)
    documents = _documents(text)
    terms, idf, size = _commonest(*_term_counts(documents), MAX_TERMS)
    trigrams, trigram_idf, trigram_size = _commonest(*_trigram_counts(documents), MAX_TRIGRAMS)
    return terms, idf, trigrams, trigram_idf * size / trigram_size


def _commonest(counts: csr_array, names: list[str], most: int) -> tuple[list[str], Floats, float]:
    """The columns in two texts or more, their inverse document frequencies and TF-IDF's norm."""
    texts = np.bincount(counts.indices, minlength=len(names))
    kept = np.sort(np.argsort(-texts, kind="stable")[: min(most, np.count_nonzero(texts > 1))])
    idf = 1 + np.log((1 + counts.shape[0]) / (1 + texts[kept]))
    size = float(np.linalg.norm(_tf_idf(counts[:, kept], idf).data))
    return [names[column] for column in kept], idf, size or 1.0


def _term_counts(
    documents: list[str], known: list[str] | None = None
) -> tuple[csr_array, list[str]]:
    """Text × word or word pair, and the columns' names: those `known`, or all that occur."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(vocabulary=known, **_TOKENS)
    try:
        counts = counter.fit_transform(documents)
    except ValueError:  # No text has a word.
        return csr_array((len(documents), 0)), []
    return csr_array(counts), known or counter.get_feature_names_out().tolist()


def _trigram_counts(
    documents: list[str], known: list[str] | None = None
) -> tuple[csr_array, list[str]]:
    """The same for trigrams of words padded with a space: scikit-learn's ``char_wb``, in arrays."""
    from scipy.sparse import csr_array

    padded = [f" {' '.join(document.lower().split())} " for document in documents]
    letters = _code_points(padded)
    middle = np.flatnonzero(letters != ord(" "))
    row = np.repeat(np.arange(len(padded)), [len(text) for text in padded])[middle]
    shape = (sys.maxunicode + 1,) * 3
    keys = np.ravel_multi_index([letters[middle + step] for step in (-1, 0, 1)], shape)
    if known is None:
        column, seen = pd.factorize(keys, sort=True)
        known = ["".join(map(chr, run)) for run in np.transpose(np.unravel_index(seen, shape))]
    else:
        seen = np.ravel_multi_index(tuple(_code_points(known).reshape(-1, 3).T), shape)
        column = pd.Index(seen).get_indexer(keys)
    places = row[column >= 0], column[column >= 0]
    return csr_array((np.ones(len(places[0])), places), (len(padded), len(known))), known


def _code_points(texts: list[str]) -> Ints:
    return np.frombuffer("".join(texts).encode("utf-32-le", "replace"), "<i4")


def _tf_idf(counts: csr_array, idf: Floats) -> csr_array:
    weighted = counts.astype(float)
    weighted.data = (1 + np.log(weighted.data)) * idf[weighted.indices]
    return weighted


def _unit_rows(matrix: csr_array) -> csr_array:
    from sklearn.preprocessing import normalize

    return normalize(matrix, copy=False)


def _column_scale(matrix: csr_array | None) -> Floats:
    """Factors that undo each column's units and give the average row unit length."""
    if matrix is None or not matrix.count_nonzero():
        return np.empty(0)
    largest = abs(matrix).max(axis=0).toarray().ravel().astype(float)
    scale = np.divide(1, largest, out=np.zeros_like(largest), where=largest > 0)
    return scale * np.sqrt(matrix.shape[0] / np.square(matrix.data * scale[matrix.indices]).sum())

"""MRCL's consensus of new texts, beside scikit-learn's tuned logistics on n-grams.

python -m benchmarks.text [SET ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline, make_union

import bayes_raters as br
from bayes_raters.base.folds import item_folds, item_units
from bayes_raters.base.scores import leaders
from benchmarks.common import DATA, show

WORDS = {"ngram_range": (1, 2)}
CHARACTERS = {"analyzer": "char_wb", "ngram_range": (2, 5)}
LOGISTICS = {"words": [WORDS], "words and characters": [WORDS, CHARACTERS]}
GRADES = {"median": {"order": [1, 2, 3, 4, 5]}, "plurality": {}}
TAGS = {
    "varierr_nli": ["entailment", "neutral", "contradiction"],
    "medical_relations": ["treats", "causes"],
}


def read(name, **options):
    """A real set with its texts, and its raters' attributes if it has any."""
    tables = {path.stem: pd.read_csv(path) for path in (DATA / name).glob("*.csv")}
    beside = {kind: tables[kind] for kind in ("items", "raters") if kind in tables}
    return br.Ratings.from_long(tables["ratings"], **beside, **options)


def text_sets():
    """Each set's name and ratings. Grades are read both in order and as plain classes."""
    yield from ((name, read(name)) for name in ("hs_brexit", "convabuse"))
    for verdict, options in GRADES.items():
        yield f"popquorn_offensiveness, {verdict}", read("popquorn_offensiveness", **options)
        stars = read("llm_cebab_stars", **options)
        people = (stars.rater_table["kind"] == "human").to_numpy()
        yield f"llm_cebab_stars, {verdict}", stars
        yield f"llm_cebab_stars, people, {verdict}", stars.take(people[stars.rater])
    for name, tags in TAGS.items():
        questions = read(name, label_type="set")
        yield from ((f"{name}, {tag}", questions[tag]) for tag in tags)


def verdicts(data):
    """Each item's median if labels are ordered, and otherwise its plurality. A tie is -1."""
    votes, winners = data.votes, leaders(data.votes)
    if data.ordered:
        at_most, half = votes.cumsum(axis=1), votes.sum(axis=1, keepdims=True) / 2
        winners = (at_most >= half) & (at_most - votes <= half)
    return np.where(winners.sum(axis=1) == 1, winners.argmax(axis=1), -1)


def logistic(ngrams, data):
    """TF-IDF and a logistic on the verdicts. Its penalty has the least log loss in inner folds."""
    target = verdicts(data)[data.rated]
    text, units = data.item_table.text.iloc[data.rated][target >= 0], item_units(data)[target >= 0]
    inner = list(StratifiedGroupKFold(3).split(text, target[target >= 0], units))
    tuned = LogisticRegressionCV(
        Cs=np.logspace(-1, 3, 9), cv=inner, scoring="neg_log_loss", solver="newton-cg"
    )
    tf_idf = (TfidfVectorizer(min_df=2, sublinear_tf=True, **each) for each in ngrams)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(make_union(*tf_idf), tuned).fit(text, target[target >= 0])


def consensus(name, data):
    """Consensus loss in five folds, and how far MRCL trails in paired standard errors."""
    target, folds = verdicts(data), []
    for held_out in item_folds(data, 5):
        training = data.take(~np.isin(data.item, held_out))
        scored = held_out[target[held_out] >= 0]
        items = data.item_table.take(scored)
        said = {"mrcl": br.MRCL().fit(training).predict_proba(items).to_numpy().argmax(axis=1)}
        for kind, ngrams in LOGISTICS.items():
            said[kind] = logistic(ngrams, training).predict(items.text)
        folds.append(pd.DataFrame(said).ne(target[scored], axis=0))
    wrong = pd.concat(folds).astype(float)
    gaps = wrong[list(LOGISTICS)].rsub(wrong["mrcl"], axis=0).add_prefix("behind ")
    return {"set": name, **wrong.mean(), **gaps.mean() / gaps.sem()}


if __name__ == "__main__":
    chosen = tuple(sys.argv[1:]) or ""
    table = pd.DataFrame(consensus(*each) for each in text_sets() if each[0].startswith(chosen))
    table.loc[len(table)] = {"set": "mean", **table[["mrcl", *LOGISTICS]].mean()}
    show(table)

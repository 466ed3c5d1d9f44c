import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer

import bayes_raters as br
from bayes_raters.data.encoding import Encoder


def items(**columns):
    return br.Items(pd.DataFrame(columns))


def encode(table, **options):
    return Encoder.learn(table, **options).dense(table)


def test_well_behaved_numbers_are_z_scored_whatever_their_units():
    x = np.random.default_rng(0).normal(size=300)
    found = encode(items(a=x, b=1e9 + 1e4 * x, c=1e-12 * x))
    assert found == pytest.approx(stats.zscore(x, ddof=1)[:, None].repeat(3, 1), abs=1e-6)


def test_a_wild_value_keeps_its_order_and_does_not_flatten_the_rest():
    x = np.append(np.random.default_rng(0).normal(size=99), 1e9)
    found = encode(items(a=x))[:, 0]
    assert np.array_equal(np.argsort(found), np.argsort(x))
    assert found[:99].std() > 0.3 > 1e-6 > encode(items(a=x), robust=False)[:99].std()


def test_a_category_spelled_another_way_is_the_same_category():
    encoder = Encoder.learn(items(sex=["male", "female"] * 3, site=["01", "02", "x"] * 2))
    usual = encoder.dense(items(sex=["male", "female"], site=["02", "01"]))
    assert encoder.dense(items(sex=["Male", "FEMALE"], site=[2, 1])) == pytest.approx(usual)
    assert usual.all()


def test_gaps_constants_and_categories_are_handled_and_stated():
    table = items(
        a=[1, 2, np.nan, 9, 3, 2], b=7.0, c=list("uuvvww"), d=np.nan, e=[True, False] * 3, f="same"
    )
    encoder = Encoder.learn(table)
    assert encoder.names == ["a", "e", "c=u", "c=v", "c=w"]
    found = encoder.dense(table)
    assert found[2, 0] == found[1, 0]
    assert found.mean(axis=0) == pytest.approx(0)
    notes = "\n".join(encoder.notes)
    assert "left out (3): 'b', 'd', 'f'" in notes
    assert "median (1): 'a'" in notes
    assert "categories (1): 'c'" in notes


def test_an_unseen_or_missing_category_is_the_average_one():
    encoder = Encoder.learn(items(c=list("uuvvv")))
    assert not encoder.dense(items(c=["new", None])).any()


def test_a_category_matches_whether_it_is_read_as_text_or_as_a_number():
    encoder = Encoder.learn(items(c=["1", "1", "2", "2", "x", "x"]))
    assert encoder.dense(items(c=[1.0, np.nan])) == pytest.approx(
        encoder.dense(items(c=["1", None]))
    )


def test_free_text_among_the_features_is_refused_by_name():
    with pytest.raises(br.InputError, match=r"'comment'.*'text'"):
        Encoder.learn(items(comment=[f"remark number {n}" for n in range(20)]))


def test_words_where_numbers_were_are_refused_by_name():
    with pytest.raises(br.InputError, match=r"'a'.*'high'"):
        Encoder.learn(items(a=[1.0, 2.0])).dense(items(a=["high"]))


def test_text_is_scikit_learns_tf_idf_on_the_training_vocabulary():
    texts = ["a red fox", "a red hen", "the fox ran", "the hen sat", "red red fox"]
    table = br.Items(pd.DataFrame(index=range(5)), pd.Series(texts))
    peer = TfidfVectorizer(min_df=2, sublinear_tf=True, ngram_range=(1, 2), token_pattern=r"\w+")
    found = Encoder.learn(table.take(np.arange(4))).matrix(table)
    assert sparse.issparse(found)
    assert found.toarray() == pytest.approx(peer.fit(texts[:4]).transform(texts).toarray())


def test_sparse_columns_lose_their_units():
    matrix = sparse.random_array((30, 8), density=0.3, format="csr", rng=0)
    scaled = sparse.csr_array(matrix @ sparse.diags_array(10.0 ** np.arange(8)))
    plain, other = (br.Items(pd.DataFrame(index=range(30)), matrix=m) for m in (matrix, scaled))
    assert Encoder.learn(plain).sparse(plain).toarray() == pytest.approx(
        Encoder.learn(other).sparse(other).toarray()
    )

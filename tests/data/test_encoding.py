import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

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


def texts(*documents):
    return br.Items(pd.DataFrame(index=range(len(documents))), pd.Series(documents))


def test_text_is_scikit_learns_tf_idf_of_words_and_trigrams_on_the_training_vocabulary():
    documents = [
        "a red\tfox 🦊",
        "A  Red hen!",
        "",
        "the fox ran 🦊",
        "the hen! sat",
        "red red foxes",
    ]
    table, rules = texts(*documents), {"min_df": 2, "sublinear_tf": True}
    peer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", **rules),
        TfidfVectorizer(ngram_range=(3, 3), analyzer="char_wb", **rules),
    ).fit(documents[:5])
    found = Encoder.learn(table.take(np.arange(5))).matrix(table)
    assert sparse.issparse(found)
    assert found.toarray() == pytest.approx(peer.transform(documents).toarray() / 2**0.5)


def test_texts_that_share_no_word_are_read_by_their_trigrams():
    table = texts("这家店很好吃", "面条很好吃啊", "服务太差了", "味道太差了吧")
    encoder = Encoder.learn(table)
    assert [encoder.sparse_names[n] for n in encoder.whole_words()[0]] == ["[太差了]", "[很好吃]"]
    assert encoder.sparse(texts("真的很好吃", None)).toarray().tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("documents", [("", None), ("a", "b"), ("?", "!")])
def test_texts_with_nothing_in_common_give_no_columns(documents):
    table = br.Items(pd.DataFrame(index=range(2)), pd.Series(documents, dtype=object))
    assert Encoder.learn(table).sparse(table) is None


def test_a_whole_word_brings_the_columns_of_a_text_that_is_just_that_word():
    encoder = Encoder.learn(texts("banana", "banana", "banana"))
    shown, parts = encoder.whole_words()
    assert [encoder.sparse_names[n] for n in shown] == ["banana"]
    assert parts.toarray() / 2**0.5 == pytest.approx(encoder.sparse(texts("banana")).toarray())


def test_the_commonest_words_and_trigrams_are_kept(monkeypatch):
    monkeypatch.setattr("bayes_raters.data.encoding.MAX_TERMS", 1)
    monkeypatch.setattr("bayes_raters.data.encoding.MAX_TRIGRAMS", 2)
    encoder = Encoder.learn(texts("an ox", "an an an ox", "ox"))
    assert encoder.sparse_names == ["ox", "[ ox]", "[ox ]"]


def test_sparse_columns_lose_their_units():
    matrix = sparse.random_array((30, 8), density=0.3, format="csr", rng=0)
    scaled = sparse.csr_array(matrix @ sparse.diags_array(10.0 ** np.arange(8)))
    plain, other = (br.Items(pd.DataFrame(index=range(30)), matrix=m) for m in (matrix, scaled))
    assert Encoder.learn(plain).sparse(plain).toarray() == pytest.approx(
        Encoder.learn(other).sparse(other).toarray()
    )

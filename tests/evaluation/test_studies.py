from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import bayes_raters as br
from bayes_raters.data.items import Items
from bayes_raters.evaluation.studies.mrcl_study import paper_baselines
from bayes_raters.evaluation.studies.tuned import Tuned

PAPER = br.MRCL.paper(rho0=[0.01, 1], rho1=0.01, min_ratings=1)
QUICK = {"models": [PAPER], "baselines": ["logistic"]}


@pytest.fixture(scope="module")
def data():
    return br.simulate(60, 5, 3, 4, classes=3, groups=3, random_seed=0)


@pytest.fixture(scope="module")
def study(data):
    return br.mrcl_study(data, **QUICK)


@pytest.fixture(scope="module")
def by_hand(data):
    """The fit without each group, with the group's ratings."""
    inside = [data.item % 3 == group for group in range(3)]
    return [(PAPER.fit(data.take(~rows)), data.take(rows)) for rows in inside]


def scores(true, said):
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        true, said, average="macro", zero_division=0
    )
    return [metrics.accuracy_score(true, said), f1, recall, precision]


def test_gpe_matches_a_nested_loop_written_out(data, study, by_hand):
    said = pd.concat(fit.predict(data.item_table.take(held.rated)) for fit, held in by_hand)
    true, said = data.votes.argmax(axis=1), said.loc[data.items]
    assert_allclose(study.gpe.loc["mrcl-paper"], scores(true, said))
    per_class = metrics.f1_score(true, said, average=None)
    assert_allclose(study.per_class.loc["mrcl-paper", "f1"], per_class)
    assert_allclose(study.per_fold.loc["mrcl-paper"].iloc[1, 1:], scores(true[1::3], said[1::3]))


def test_ipe_is_the_mean_of_each_raters_scores(study, by_hand):
    parts = [[h.rater, h.label, fit.predict_ratings(h).argmax(axis=1)] for fit, h in by_hand]
    rater, true, said = np.hstack(parts)
    each = [scores(true[rater == n], said[rater == n]) for n in range(5)]
    assert_allclose(study.per_rater.loc["mrcl-paper"].iloc[:, 1:], each)
    assert_allclose(study.ipe.loc["mrcl-paper"].iloc[:4], np.mean(each, axis=0))


def test_importance_is_the_mean_size_of_the_weights_over_folds(study, by_hand):
    expected = sum(fit.importance(by_rater=True) for fit, _ in by_hand) / 3
    assert_allclose(study.tables()["importance"].loc[expected.index, expected.columns], expected)


def test_the_papers_tests_stand_beside_paired_intervals(study):
    for measure, table, pairs in [("gpe", study.gpe, 3), ("ipe", study.ipe, 5)]:
        row = study.significance.loc[measure, "per-rater logistic"]
        lead = table.loc["mrcl-paper", "f1"] - table.loc["per-rater logistic", "f1"]
        assert row["lower"] < row["lead"] == pytest.approx(lead)
        assert (row["lead"] < row["upper"], row["pairs"]) == (True, pairs)
    assert "per-rater logistic" in repr(study)


def test_by_default_both_mrcls_meet_six_baselines():
    data = br.simulate(24, 2, 2, 2, groups=2, random_seed=0)
    names = br.mrcl_study(data, inner_folds=2).gpe.index
    assert (list(names[:2]), len(names)) == (["mrcl-paper", "mrcl"], 9)


def test_raters_with_few_ratings_are_left_out(data):
    few = data.take((data.rater > 0) | (data.item < 9))
    assert len(br.mrcl_study(few, **QUICK).per_rater.loc["mrcl-paper"]) == 4
    with pytest.raises(br.InputError, match="min_ratings"):
        br.mrcl_study(data, min_ratings=1000)


def test_a_single_rater_can_be_studied(data):
    study = br.mrcl_study(data.take(data.rater == 0), **QUICK)
    assert_allclose(study.gpe, study.ipe.iloc[:, :4], atol=0.05)
    assert np.isfinite(study.significance[["lead", "lower", "upper", "p"]]).all(axis=None)


def test_the_papers_grids_have_its_sizes_and_run():
    wide = br.simulate(20, features=82, random_seed=0)
    models = paper_baselines(wide, ["logistic", "forest", "boosting"], "paper", None)
    assert [len(model.candidates) for model in models.values()] == [18, 25, 25] * 2
    data = br.simulate(30, 2, 2, 2, groups=2, mean_scale=3, random_seed=0)
    study = br.mrcl_study(data, grid="paper", inner_folds=2, **QUICK)
    assert study.gpe.loc["per-rater logistic", "f1"] > 0.7


@pytest.mark.parametrize("as_paper", [False, True])
def test_tuning_picks_the_candidate_that_predicts_best(as_paper):
    data = br.simulate(120, features=2, mean_scale=3, random_seed=0)
    candidates = [br.Baseline(settings={"rho": rho}) for rho in (1e6, 0.01)]
    assert Tuned(candidates, "new_items", 3, 0, as_paper).fit(data).model is candidates[1]


@pytest.fixture(scope="module")
def panel():
    return br.simulate_dawid_skene(300, 12, 2, 12, accuracy=0.75, random_seed=0)


def test_thinning_keeps_k_raters_and_the_label_proportions(panel):
    for seed in range(5):
        thinned = br.thin(panel, 3, seed)
        assert (thinned.votes.sum(axis=1) == 3).all()
        assert thinned.label.mean() == pytest.approx(panel.label.mean(), abs=0.003)
        assert thinned.rater_counts.min() > 50


def test_the_sweep_follows_condorcets_jury_theorem(panel):
    right = np.random.default_rng(0).random(len(panel)) < 0.75
    jury = replace(panel, label=np.where(right, panel.gold[panel.item], 1 - panel.gold[panel.item]))
    result = br.sparse_labelling(jury, [1, 3, 5], target="gold", models=["majority-vote"])
    losses = result.table.xs("majority-vote", level="model")["consensus_loss"]
    assert_allclose(losses, [0.25, 0.15625, 0.10352], atol=0.02)
    assert result.raters_needed(0.08)["majority-vote"] == 3
    assert len(result.tables()["repeats"]) == 3 * 2 * 10


def test_every_k_is_scored_against_the_same_unseen_raters(panel):
    noise = replace(panel, label=np.random.default_rng(0).integers(2, size=len(panel)))
    result = br.sparse_labelling(noise, repeats=3, models=["majority-vote"])
    assert list(result.comparisons) == [1, 2, 3, 4, 5]
    assert (result.comparisons[1].cases.truth == result.comparisons[5].cases.truth).all()
    assert_allclose(result.table["consensus_loss"], 0.5, atol=0.07)
    with pytest.raises(br.InputError, match="at most 11"):
        br.sparse_labelling(noise, 12)


def test_on_new_items_the_full_panel_is_the_ordinary_comparison(data):
    models = [br.Baseline(labels="per-rater")]
    result = br.sparse_labelling(data, [1, 4], repeats=2, models=models)
    tuned = br.sparse_labelling(data, 2, repeats=1, models=[], baselines=["logistic"])
    assert "majority logistic" in tuned.raters_needed()
    full = result.table.loc[4, "per-rater logistic"]
    whole = br.compare(data, models=models).table.loc["per-rater logistic"]
    assert_allclose(full[["consensus_loss", "gpe_f1"]], whole[["consensus_loss", "macro_f1"]])
    assert full["ipe_f1"] > result.table.loc[1, "per-rater logistic"]["ipe_f1"]
    assert set(result.significance["pairs"]) == {2}


@pytest.fixture(scope="module")
def timed():
    return br.simulate_weighted_vote(150, random_seed=0)


def test_table_one_counts_each_votes_majorities(timed):
    study = br.weighted_vote_study(timed, tune=False)
    assert_allclose(study.thresholds.index, np.arange(0.5, 0.96, 0.05))
    row = study.thresholds.loc[0.7]
    for vote, kind in [("unweighted", br.MajorityVote), ("weighted", br.WeightedVote)]:
        winners = kind(threshold=0.7).fit(timed).majority().astype(float)
        assert row[f"no_majority_{vote}"] == winners.isna().sum()
        assert row[f"label_2_{vote}"] == (winners == 2).sum()
        assert_allclose(row[f"accuracy_{vote}"], (winners == timed.gold)[winners.notna()].mean())
    fewer = row["no_majority_unweighted"] - row["no_majority_weighted"]
    assert row["gained"] - row["lost"] == fewer
    assert 0.2 < row["held_out_loss_unweighted"] < 0.5
    assert "majority-vote" in study._repr_html_()


def test_items_that_gain_lose_or_change_their_majority_are_listed():
    items = {"same": "aaaa", "gained": "aabb", "lost": "baa.", "changed": "baaa"}
    rows = [(i, r, x) for i, text in items.items() for r, x in enumerate(text) if x != "."]
    rows[-3:] = [("changed", 3, "a"), ("changed", 4, "a")]
    raters = pd.DataFrame({"rater": range(5), "expertise": [4, 2, 2, 1, 1]})
    ratings = pd.DataFrame(rows, columns=["item", "rater", "label"])
    study = br.weighted_vote_study(br.Ratings.from_long(ratings, raters=raters), tune=False)
    assert study.changes["change"].to_dict() == {name: name for name in list(items)[1:]}
    assert study.changes.loc["changed", ["unweighted", "weighted"]].tolist() == ["a", "b"]


def test_tuning_turns_down_a_misleading_attribute():
    data = br.simulate_weighted_vote(400, random_seed=0)
    table = data.rater_table[["expertise"]].assign(cefr=6 - data.rater_table["expertise"])
    study = br.weighted_vote_study(replace(data, rater_table=table), thresholds=[0.5], folds=3)
    assert study.tuned.competence["expertise"] > study.tuned.competence["cefr"]
    assert study.on_gold.best == "weighted-vote tuned"


def test_competence_by_topic_is_scored_beside_competence_without(timed):
    genre = np.where(np.arange(150) % 2, "jazz", "pop")
    expert = (timed.rater % 2) == (timed.item % 2)
    guess = np.random.default_rng(0).integers(3, size=len(timed))
    jazz = 1 + 4 * (np.arange(20) % 2)
    data = replace(
        timed,
        label=np.where(expert, timed.gold[timed.item], guess),
        item_table=Items(pd.DataFrame({"genre": genre}, timed.items)),
        rater_table=pd.DataFrame({"expertise_jazz": jazz, "expertise_pop": 6 - jazz}, timed.raters),
    )
    study = br.weighted_vote_study(
        data, br.WeightedVote(topic="genre"), thresholds=[0.5], tune=False
    )
    assert (
        study.on_gold.differences("weighted-vote").loc["weighted-vote without topics", "lower"] > 0
    )


def test_with_nothing_to_weigh_the_votes_agree_and_nothing_is_tuned(panel):
    study = br.weighted_vote_study(replace(panel, gold=None).take(panel.item < 40))
    assert list(study.tables()) == ["thresholds", "changes", "comparison", "raters"]
    assert study.changes.empty


def test_a_fold_with_no_rating_to_spare_keeps_the_untuned_vote():
    pairs = br.simulate_weighted_vote(60, ratings_per_item=2, random_seed=0)
    result = br.weighted_vote_study(pairs, thresholds=[0.5], folds=2).comparison
    assert result.proba("weighted-vote tuned").equals(result.proba("weighted-vote"))


def test_a_repeat_whose_targets_are_all_tied_is_left_out():
    data = br.Ratings.from_wide({"ann": [0, 1, 0], "bob": [0, 1, 0], "cy": [1, 0, 1]})
    result = br.sparse_labelling(data, 1, repeats=20, models=["majority-vote"])
    losses = result.repeats.loc[1, "majority-vote"]["consensus_loss"]
    assert len(losses) < 20 and (losses == 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [br.Baseline()], "baselines": ["logistic"]}, "Two models"),
        ({"models": [], "baselines": []}, "no model to study"),
        ({"baselines": ["tree"]}, "baseline is 'tree'"),
    ],
)
@pytest.mark.parametrize("run", [br.mrcl_study, br.sparse_labelling])
def test_a_study_refuses_models_that_it_cannot_tell_apart_or_run(data, run, options, message):
    with pytest.raises(br.InputError, match=message):
        run(data, **options)

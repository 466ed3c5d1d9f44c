from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import bayes_raters as br
from bayes_raters.report import study_plots

QUICK = {"models": [br.MRCL.paper(0.1, 0.01, min_ratings=1)], "baselines": [], "min_ratings": 1}


@pytest.mark.parametrize(("items", "raters"), [(40, 5), (700, 500)])
def test_no_rater_names_overlap_with_few_raters_or_many(items, raters):
    data = br.simulate(items, raters, 3, groups=2, random_seed=0)
    figures = br.study_figures(br.mrcl_study(data, **QUICK))
    assert len(figures) == 6
    for figure in figures.values():
        assert isinstance(figure, Figure)
        figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
        assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_the_matrix_shows_each_rating_in_its_cell():
    data = br.simulate(30, 6, random_seed=0)
    axes = study_plots.plot_rating_matrix(data).axes[0]
    columns = pd.Index([label.get_text() for label in axes.get_xticklabels()])
    cells = axes.images[0].get_array()
    assert cells.count() == len(data)
    assert (cells[data.item, columns.get_indexer(data.raters[data.rater])] == data.label).all()


def test_names_are_drawn_as_text_not_mathematics():
    data = br.simulate(20, 2, 2, 2, random_seed=0)
    names = pd.Index([r"$\nonsense$", "_x"])
    data = replace(data, labels=names, rater_table=data.rater_table.set_axis(names))
    figure = study_plots.plot_ratings_per_rater(data)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert len(figure.legends[0].get_texts()) == 2


def test_many_labels_get_a_colour_bar():
    data = br.simulate_dawid_skene(classes=30, random_seed=0)
    assert len(study_plots.plot_ratings_per_rater(data).axes) == 2


def test_curves_show_their_tables():
    data = br.simulate_weighted_vote(60, random_seed=0)
    study = br.weighted_vote_study(data, thresholds=[0.5, 0.7], tune=False)
    line = br.study_figures(study)["thresholds"].axes[0].lines[1]
    assert_allclose(line.get_xydata(), study.thresholds["no_majority_weighted"].reset_index())
    sweep = br.sparse_labelling(data, [1, 3], repeats=2, models=["majority-vote"])
    line = br.study_figures(sweep)["sweep"].axes[0].lines[0]
    losses = sweep.table.xs("majority-vote", level="model")["consensus_loss"]
    assert_allclose(np.asarray(line.get_ydata()), losses)

"""Who rates what: lead raters, those who are called in, teams, and rules that abstain."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings

CALLED_IN = 0.25
"""A rater is called in where their panels average this many more raters than a colleague's."""
FEWEST = 10
"""The fewest items that make a team, or a habit of being called in."""
TOGETHER = 1.5
"""Teammates share this many times the items that random assignment would give them."""


def indicators(column: Ints, columns: int) -> csr_array:
    """A row for each entry, with a 1 in that column, or nothing where it is -1."""
    rows = np.flatnonzero(column >= 0)
    return csr_array((np.ones(len(rows)), (rows, column[rows])), (len(column), columns))


def panels_of(data: Ratings) -> csr_array:
    """Item × rater: 1 for each rater of an item."""
    shape = len(data.items), len(data.raters)
    return csr_array((np.ones(len(data)), (data.item, data.rater)), shape).sign()


def panel_sizes(panels: csr_array) -> Floats:
    """For each rater, the mean number of raters of their items."""
    return panels.sum(axis=1) @ panels / panels.sum(axis=0).clip(1)


def lead_raters(panels: csr_array, sizes: Floats) -> csr_array:
    """Item × rater: equal weights, which sum to 1, on those who were not called in.

    An expert or adjudicator is called in because of an earlier rating. Their presence only repeats
    that rating, so it must not count as evidence about the item as well.
    """
    counts, own = np.diff(panels.indptr), sizes[panels.indices]
    item = np.repeat(np.arange(len(counts)), counts)
    least = np.full(len(counts), np.inf)
    np.minimum.at(least, item, own)
    leads = own <= least[item] + CALLED_IN + 1e-9
    weight = leads / np.bincount(item, leads)[item]
    return csr_array((weight, panels.indices, panels.indptr), panels.shape)


def called_in(data: Ratings) -> Bools:
    """Which raters are regularly called in: for most of their items, and for `FEWEST`."""
    panels = panels_of(data)
    leading = lead_raters(panels, panel_sizes(panels)).sign().sum(axis=0)
    return panels.sum(axis=0) - leading >= np.maximum(leading + 1, FEWEST)


def find_teams(leads: csr_array) -> Ints:
    """Each rater's team, or -1. A team works within itself far more than chance would have it."""
    if leads.shape[1] < 3 or np.isin(leads.sign().sum(axis=0), (0, leads.sum().round())).all():
        return np.full(leads.shape[1], -1)
    shared = (leads.sign().T @ leads.sign()).tocoo()
    first, second = shared.coords
    count = shared.data * (first != second)
    company = np.bincount(first, count, leads.shape[1])
    linked = count * company.sum() > TOGETHER * company[first] * company[second]
    links = csr_array((count[linked], (first[linked], second[linked])), shared.shape)
    team = connected_components(links, directed=False)[1]
    # Chance links raters too, but such a group works no more within itself than with the rest.
    total = np.bincount(team, company)
    within = np.bincount(team[first], count * (team[first] == team[second]), len(total))
    chance = total**2 / max(company.sum(), 1)
    real = within - chance > (total - chance) / 3 + 1e-9
    real &= np.bincount(team, leads.sum(axis=0)) > FEWEST - 1e-9
    return np.where(real, np.cumsum(real) - 1, -1)[team]


def team_shares(leads: csr_array, teams: Ints) -> csr_array:
    """Item × team: the share of the item's lead raters who are in the team."""
    return leads @ indicators(teams, int(teams.max(initial=-1)) + 1)


def one_sided(data: Ratings) -> pd.Index:
    """The raters who never vary, beyond luck, if they alone rated most disputed items."""
    classes = len(data.labels)
    cells = np.bincount(data.rater * classes + data.label, None, len(data.raters) * classes)
    used = cells.reshape(-1, classes)
    constant = used.max(axis=1) == data.rater_counts
    luck = ((used.sum(axis=0) / len(data)) ** data.rater_counts[:, None]).sum(axis=1)
    panels = panels_of(data)[np.count_nonzero(data.votes, axis=1) > 1]
    ruled = (panels @ ~constant == 0) & (panels @ np.log(luck + 1e-300) < np.log(1e-3))
    return data.raters[(ruled @ panels > 0) & (2 * ruled.sum() > len(ruled))]

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from drugrx.evaluation.associations import OddsRatios, dependency

flags = st.integers(1, 25).flatmap(lambda n: arrays(bool, (n, 5), fill=st.nothing()))


def ones(matrix):
    return csr_array(np.asarray(matrix, np.float32))


def odds_of(both, disease_alone, drug_alone, neither):
    cases = np.repeat(
        [[1, 1], [1, 0], [0, 1], [0, 0]], [both, disease_alone, drug_alone, neither], 0
    )
    return OddsRatios.of(ones(cases[:, :1]), ones(cases[:, 1:]))


@given(flags)
def test_dependency_is_the_support_that_one_drug_gives_another(matrix):
    for (a, b), value in np.ndenumerate(dependency(ones(matrix))):
        if a == b or not (matrix[:, a].any() and matrix[:, b].any()):
            assert math.isnan(value)
        else:
            assert value == pytest.approx(matrix[matrix[:, b], a].mean() / matrix[:, a].mean())


@given(flags)
def test_odds_ratios_and_intervals_equal_those_of_statsmodels(matrix):
    from statsmodels.stats.contingency_tables import Table2x2

    diseases, drugs = matrix[:, :3], matrix[:, 3:]
    found = OddsRatios.of(ones(diseases), ones(drugs))
    for at in np.ndindex(3, 2):
        ill, treated = diseases[:, at[0]], drugs[:, at[1]]
        table = np.array([[(a & b).sum() for b in (treated, ~treated)] for a in (ill, ~ill)])
        ours = (found.ratio[at], found.low[at], found.high[at])
        if table.sum(axis=0).all() and table.sum(axis=1).all():
            theirs = Table2x2(table if table.all() else table + 0.5)
            assert ours == pytest.approx((theirs.oddsratio, *theirs.oddsratio_confint()))
        else:
            assert np.isnan(ours).all() and found.direction[at] == 0


def test_an_empty_cell_gets_the_half_correction():
    found = odds_of(10, 0, 5, 20)
    ratio = 10.5 * 20.5 / (0.5 * 5.5)
    reach = math.exp(1.959964 * math.sqrt(1 / 10.5 + 1 / 0.5 + 1 / 5.5 + 1 / 20.5))
    ours = [found.ratio.item(), found.low.item(), found.high.item()]
    assert ours == pytest.approx([ratio, ratio / reach, ratio * reach])


@pytest.mark.parametrize(
    ("cells", "direction"),
    [((40, 10, 10, 40), 1), ((10, 40, 40, 10), -1), ((29, 21, 21, 29), 0)],
)
def test_an_association_needs_the_whole_95_percent_interval_on_one_side(cells, direction):
    """The last is 1.6 standard errors from 1, which the paper's interval would call significant."""
    assert odds_of(*cells).direction.item() == direction


def test_dependency_counts_only_the_cases_in_which_both_drugs_are_charted():
    given = np.array([[1, 1], [1, 0], [0, 1], [0, 0], [1, 0], [1, 0]])
    charted = np.array([[1, 1]] * 4 + [[1, 0]] * 2)
    assert dependency(csr_array(given), csr_array(charted))[0, 1] == 1

"""Cuts a long list of cases down to those that `make test` has time for."""

import pytest


def sampled(values, quick):
    """Parameters for `values`. Those that are not in `quick` run only in `make test-all`."""
    assert set(quick) < set(values)
    return [pytest.param(value, marks=() if value in quick else pytest.mark.exhaustive) for value in values]

"""What becomes of state when a model is saved, and when a call fails."""

import copy
import pickle

import numpy as np
import pytest
import torch

import wootz


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor([5.0, 0, 0]))
        self.register_buffer("table", torch.zeros(3))

    def forward(self, x, index):
        """Can fail before it writes anything, and after it has written `total` alone."""
        torch._assert_async(self.total.sum() + x.sum() > 0)
        self.total[:1] += x
        row = (self.table + self.total)[index]
        self.table.add_(row.sum())
        return row + self.total[0]


def arguments(x, index=0):
    return torch.tensor([float(x)]), torch.tensor([index, 0])


@pytest.fixture(scope="module")
def compiled():
    return wootz.compile(Tally(), arguments(1), target="native")


@pytest.fixture(params=["compiled", "loaded"])
def model(request, compiled, tmp_path):
    compiled.reset_state()
    if request.param == "compiled":
        return compiled
    compiled.save(tmp_path / "tally.wootz")
    return wootz.load(tmp_path / "tally.wootz")


def total_of(model):
    return model.read_state()["total"][0]


def test_saving_takes_the_state_that_is_chosen(model, tmp_path):
    def saved(source, **choice):
        source.save(tmp_path / "saved.wootz", **choice)
        return wootz.load(tmp_path / "saved.wootz")

    assert total_of(saved(model, state="current")) == 5
    model(*arguments(2))
    assert [total_of(saved(each)) for each in (model, copy.deepcopy(model))] == [5, 5]
    assert total_of(saved(model, state="current")) == 7

    for value in (0, 42):
        model.write_state({"total": np.float32([value, 0, 0])})
        assert total_of(saved(model, state="initial")) == 5
        again = saved(model, state="current")
        assert total_of(again) == value
        assert torch.equal(again(*arguments(1)), model(*arguments(1)))
        again.reset_state()
        assert total_of(again) == value
    for each in (model, copy.deepcopy(model)):
        with pytest.raises(wootz.Error, match=r'state="current".*state="initial"'):
            saved(each)
    with pytest.raises(wootz.Error, match="not 'latest'"):
        saved(model, state="latest")
    model.reset_state()
    assert total_of(saved(model)) == 5


def test_a_call_that_fails_before_it_writes_state_leaves_the_model_usable(model):
    with pytest.raises(wootz.Error, match="assertion"):
        model(*arguments(-5))
    with pytest.raises(wootz.Error, match="size"):
        model(torch.ones(2), torch.tensor([0, 0]))
    assert torch.equal(model(*arguments(2)), Tally()(*arguments(2)))


@pytest.mark.parametrize("repair", ["reset", "write"])
def test_torn_state_is_not_used_until_it_is_replaced(model, repair, tmp_path):
    before = model.read_state()
    with pytest.raises(wootz.Error, match="out of range"):
        model(*arguments(1, index=3))
    model.write_state({"table": before["table"]})
    for use in (
        lambda: model(*arguments(1)),
        lambda: pickle.dumps(model),
        lambda: model.save(tmp_path / "torn.wootz", state="current"),
    ):
        with pytest.raises(wootz.Error, match=r"the state 'total'.*reset_state.*write_state"):
            use()
    assert total_of(model) == 6
    assert not (tmp_path / "torn.wootz").exists()

    if repair == "reset":
        model.reset_state()
    else:
        model.write_state({"total": before["total"]})
    assert torch.equal(model(*arguments(2)), Tally()(*arguments(2)))

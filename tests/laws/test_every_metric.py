"""What holds for every metric in the registry."""

import copy
import gc
import inspect
import io
import pickle
import weakref

import numpy as np
import pytest
import torch

import torchmetrics_lite
from torchmetrics_lite import InvalidInputError, MetricCollection, classification, use_backend
from torchmetrics_lite._common.nan_results import as_nan
from torchmetrics_lite._composition.tree import describe

from ..helpers import assert_close, assert_same, fed, generator
from ..registry import REGISTRY, ROWS, both_readings, every_metric, every_row, every_statistic

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def part(inputs, rows):
    return [tensor[rows] for tensor in inputs]


def whole(case, inputs, **keywords):
    return fed(case.make(**keywords), *inputs).compute()


def test_every_class_is_registered():
    classes = {name for name, item in vars(classification).items() if inspect.isclass(item)}
    assert classes - set(vars(torchmetrics_lite)) == {case.name for case in REGISTRY} - {"Perplexity"}


@every_row
@both_readings
def test_equals_the_oracle(case, logits, device):
    got = whole(case, case.inputs(logits, device=device))
    if case.oracle is None:
        assert_same(got, case.expected(case.inputs(logits)), 2e-6)
    else:
        assert_close(case.view(got), case.expected(case.inputs()), 1e-3 if "auto" in repr(case) else 2e-6)


@every_metric
@both_readings
def test_any_split_equals_the_whole(case, logits, device):
    inputs, metric = case.inputs(logits, device=device), case.make()
    inputs[0][:2] = inputs[0][:2].sigmoid()  # The first batches look like probabilities either way.
    for start, end in [(0, 1), (1, 1), (1, 2), (2, 19), (19, ROWS)]:
        metric.update(*part(inputs, slice(start, end)))
    assert_same(metric.compute(), whole(case, inputs))


@every_metric
def test_forward_scores_the_batch_and_accumulates(case, device):
    inputs, metric = case.inputs(True, device=device), case.make()
    first, second = part(inputs, slice(30)), part(inputs, slice(30, None))
    assert_same(metric(*first), whole(case, first))
    assert_same(metric(*second), whole(case, second))
    assert_same(metric.compute(), whole(case, inputs))


@every_statistic
def test_forward_reads_a_batch_as_the_stream(case, device):
    inputs, metric = case.inputs(True, device=device), case.make()
    metric.update(*inputs)
    mild = [tensor.sigmoid() if tensor.is_floating_point() else tensor for tensor in inputs]
    assert_same(metric(*mild), whole(case, mild, from_logits=True))


@every_metric
def test_merging_equals_concatenating(case, device):
    inputs = case.inputs(True, device=device)
    first, second = (fed(case.make(), *part(inputs, rows)) for rows in (slice(25), slice(25, None)))
    before, merged = second.compute(), case.make()
    merged.merge_state(first)
    merged.merge_state(second.metric_state)
    assert_same(merged.compute(), whole(case, inputs))
    merged.reset()
    assert_same(second.clone().compute(), before)


@every_metric
def test_function_equals_class(case, device):
    inputs = case.inputs(True, device=device)
    assert_same(case.function(*inputs), whole(case, inputs))


@every_statistic
@both_readings
@pytest.mark.parametrize("backend", ["torch", "triton"])
@pytest.mark.exhaustive
def test_each_backend_gives_the_same(case, logits, backend, device):
    if backend == "triton" and device.type == "cpu" and torch.cuda.is_available():
        pytest.skip("Triton runs on the device here")
    with use_backend(backend):
        got = whole(case, case.inputs(logits, rows=24, device=device))
    with use_backend("numba"):
        assert_same(got, whole(case, case.inputs(logits, rows=24)))


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_in_a_collection_equals_alone(task, device):
    kinds = {}
    for case in (case for case in REGISTRY if case.task == task):
        kinds.setdefault((case.target_index, *(x.shape for x in case.inputs())), []).append(case)
    for cases in kinds.values():
        inputs = cases[0].inputs(True, device=device)
        metrics = MetricCollection({str(index): case.make() for index, case in enumerate(cases)})
        metrics.update(*part(inputs, slice(30)))
        step, total = metrics(*part(inputs, slice(30, None))), metrics.compute()
        for index, case in enumerate(cases):
            for got, rows in ((step, slice(30, None)), (total, slice(None))):
                want = whole(case, part(inputs, rows))
                assert_same({key: got[key] for key in want} if isinstance(want, dict) else got[str(index)], want)


def _saved_and_loaded(metric, case):
    metric.persistent(True)
    torch.save(metric.state_dict(), file := io.BytesIO())
    twin = case.make().to(metric.device)
    twin.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return twin


@every_metric
def test_survives_copies_casts_and_modes(case, device):
    inputs, metric = case.inputs(True, device=device), case.make()
    steps = [
        lambda m: copy.deepcopy(m),
        lambda m: pickle.loads(pickle.dumps(m)),
        lambda m: _saved_and_loaded(m, case),
        lambda m: m.half().to(torch.bfloat16).cpu().to(device),
    ]
    for index, step in enumerate(steps):
        with torch.inference_mode():
            metric.update(*part(inputs, slice(15 * index, 15 * index + 7)))
            metric = step(metric)
        with torch.autocast(device.type, torch.bfloat16):
            metric(*part(inputs, slice(15 * index + 7, 15 * index + 15)))
    with torch.autocast(device.type, torch.bfloat16):
        assert_same(metric.compute(), whole(case, inputs))
    with torch.inference_mode():
        metric.reset()
    assert_same(fed(metric, *inputs).compute(), whole(case, inputs))


@every_statistic
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_upcasting_scores_changes_nothing(case, dtype, device):
    narrow = [x.to(dtype if x.is_floating_point() else torch.uint8) for x in case.inputs(True, device=device)]
    assert_same(whole(case, narrow), whole(case, [tensor.float() for tensor in narrow]))


@every_statistic
def test_arrays_lists_and_strides_change_nothing(case):
    inputs = [x.double() if x.is_floating_point() else x for x in case.inputs(True)]
    want = whole(case, inputs)
    assert_same(whole(case, [tensor.tolist() for tensor in inputs]), want)
    assert_same(whole(case, [np.flip(tensor.flip(0).numpy(), 0) for tensor in inputs]), want)
    assert_same(whole(case, [torch.stack([x.transpose(0, -1)] * 2, -1)[..., 0].transpose(0, -1) for x in inputs]), want)


@every_metric
def test_inputs_and_results_are_not_aliased(case, device):
    inputs, metric = case.inputs(True, device=device), case.make()
    buffers = [tensor.clone() for tensor in inputs]
    source = buffers[0].requires_grad_()
    metric.update(source * 1, *buffers[1:])
    metric(*buffers)
    assert_same(buffers, inputs, 0)
    for tensor in buffers:
        tensor.detach().zero_()
    alive = weakref.ref(source)
    torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.zero_, metric.compute())
    del buffers, source, tensor
    gc.collect(0)
    assert alive() is None
    assert_same(metric.compute(), whole(case, [torch.cat([tensor, tensor]) for tensor in inputs]))


def spoiled(case, inputs, label=None, score=None):
    """The inputs with two more samples, whose targets or scores are all replaced."""
    more = [tensor[:2].clone() for tensor in inputs]
    if label is not None:
        more[case.target_index].fill_(label)
    if score is not None:
        more[0].fill_(score)
    return [torch.cat(pair) for pair in zip(inputs, more)]


def assert_without_extra_rows(case, got, inputs):
    assert_same(got[:ROWS] if case.samplewise else got, whole(case, inputs))


@every_metric
def test_a_bad_label_is_refused_and_loses_nothing(case, device):
    inputs = case.inputs(device=device)
    metric = fed(case.make(validate_args=True), *inputs)
    bad = spoiled(case, inputs, label=9, score=50)
    if device.type == "cpu":
        for add in (metric.update, metric):
            with pytest.raises(InvalidInputError, match=f"{case.name}: .* invalid"):
                add(*bad)
        assert_same(metric.compute(), whole(case, inputs))
        metric.validate_args = False
    metric.reset()
    metric.update(*bad)
    metric.validate_args = True
    with pytest.raises(InvalidInputError, match=f"{metric.skipped_rows} rows are invalid"):
        metric.compute()
    metric.validate_args = False
    with pytest.warns(UserWarning, match="invalid and left out"):
        assert_without_extra_rows(case, metric.compute(), inputs)


@every_metric
def test_a_nan_score_is_left_out_with_a_warning(case, device):
    inputs = case.inputs(device=device)
    with pytest.warns(UserWarning, match="NaN and left out"):
        assert_without_extra_rows(case, whole(case, spoiled(case, inputs, score=torch.nan)), inputs)


@every_metric
@pytest.mark.parametrize("score", [torch.nan, 50.0])
def test_ignored_rows_count_for_nothing(case, score, device):
    inputs = case.inputs(device=device)
    metric = fed(case.make(ignore_index=-100), *spoiled(case, inputs, label=-100, score=score))
    assert metric.skipped_rows == 0
    assert_without_extra_rows(case, metric.compute(), inputs)


@every_metric
@pytest.mark.parametrize("ignore_index", [None, -100])
@pytest.mark.parametrize("score", [torch.nan, 50.0])
def test_masked_samples_count_for_nothing(case, score, ignore_index, device):
    inputs = case.inputs(device=device)
    spoilt, mask = spoiled(case, inputs, label=9, score=score), torch.arange(ROWS + 2, device=device) < ROWS
    metric = case.make(ignore_index=ignore_index)
    for add in (metric.update, metric.update, metric):  # The second call finds a plan.
        metric.reset()
        add(*spoilt, mask=mask)
        assert metric.skipped_rows == 0
        assert_without_extra_rows(case, metric.compute(), inputs)
    assert_without_extra_rows(case, case.function(*spoilt, ignore_index=ignore_index, mask=mask), inputs)


@every_metric
def test_a_mask_for_each_row_equals_ignore_index(case, device):
    inputs = case.inputs(True, device=device)
    target = inputs[case.target_index]
    mask = (torch.rand(target.shape, generator=generator()) < 0.8).to(device)
    metric = fed(fed(case.make(), *inputs, mask=mask), *inputs, mask=mask)
    inputs[case.target_index] = target.where(mask, -100)
    assert_same(metric.compute(), fed(fed(case.make(ignore_index=-100), *inputs), *inputs).compute())


@every_statistic
def test_a_mask_of_another_shape_or_dtype_is_refused(case):
    inputs, metric = case.inputs(), fed(case.make(), *case.inputs())
    for mask, cause in ((torch.ones(ROWS + 1, dtype=torch.bool), "mask has shape"), (torch.ones(ROWS), "boolean")):
        with pytest.raises(InvalidInputError, match=cause):
            metric.update(*inputs, mask=mask)
    assert_same(metric.compute(), whole(case, inputs))


@every_metric
def test_without_rows_it_warns(case, device):
    metric = case.make(ignore_index=None)
    with pytest.warns(UserWarning, match="no rows have been counted"):
        empty = metric.compute()
    metric(*case.inputs(rows=0, device=device))
    assert_same(metric.compute(), empty)
    if describe(metric).is_score:
        assert_same(empty, as_nan(empty))
        assert_same(metric(*case.inputs(rows=0, device=device)), empty)
    elif isinstance(empty, torch.Tensor) and not empty.is_floating_point():
        assert not empty.any()


@every_metric
def test_whole_weights_equal_repeated_rows(case, device):
    inputs, metric = case.inputs(True, device=device), case.make()
    weights = torch.randint(4, (ROWS,), generator=generator(1)).to(device)
    weights[:20] = 1
    if not case.weighs:
        with pytest.raises((InvalidInputError, TypeError), match="sample_weight"):
            metric.update(*inputs, sample_weight=weights)
        return
    if case.samplewise:
        weights.fill_(1)
    metric.update(*part(inputs, slice(20)))
    metric.update(*part(inputs, slice(20, 40)), sample_weight=weights[20:40])
    metric(*part(inputs, slice(40, None)), sample_weight=weights[40:].float())
    assert_same(metric.compute(), whole(case, [x.repeat_interleave(weights, 0) for x in inputs]), dtypes=False)
    assert_same(case.function(*inputs, sample_weight=weights), metric.compute())
    metric.reset()
    assert_same(fed(metric, *inputs).compute(), whole(case, inputs))


@every_statistic
def test_a_bad_weight_is_refused(case):
    inputs, metric = case.inputs(), fed(case.make(), *case.inputs())
    for weight in (-1, torch.inf, torch.nan):
        with pytest.raises((InvalidInputError, TypeError), match="sample_weight"):
            metric.update(*inputs, sample_weight=torch.ones(ROWS).index_fill(0, torch.tensor(3), weight))
    assert_same(metric.compute(), whole(case, inputs))


@every_metric
def test_update_and_forward_never_wait_for_the_device(case):
    inputs, metric = case.inputs(device="meta"), case.make()
    metric.update(*inputs)
    metric.update(*inputs, mask=torch.ones(ROWS, dtype=torch.bool, device="meta"))
    if case.weighs:
        metric.update(*inputs, sample_weight=torch.ones(ROWS, device="meta"))
    needs_values = any(word in case.name for word in ("Fairness", "Report", "Comparison"))
    if not (needs_values or (case.grows and not case.samplewise)):
        metric(*inputs)
    assert metric.device.type == "meta"


@every_statistic
def test_deterministic_mode_changes_nothing(case, device):
    inputs = case.inputs(True, device=device)
    torch.use_deterministic_algorithms(True)
    try:
        got = whole(case, inputs)
    finally:
        torch.use_deterministic_algorithms(False)
    assert_same(got, whole(case, inputs))


@every_metric
def test_set_dtype_gives_full_precision(case):
    result = fed(case.make().set_dtype(torch.float64), *case.inputs()).compute()
    assert_same(result, whole(case, case.inputs()), dtypes=False)
    first = torch.utils._pytree.tree_leaves(result)[0]
    assert not isinstance(first, torch.Tensor) or first.dtype in (torch.float64, torch.int64)
    if isinstance(first, torch.Tensor) and first.is_floating_point():
        # A share of 60 rows that float32 holds exactly is a multiple of a small power of 1/2.
        is_round = (first * 2**10).frac() == 0
        assert (is_round | first.isnan() | (first != first.float().double())).all()

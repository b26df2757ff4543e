"""Every import path that commit a81448d documented is a definition, with the parameters that were documented."""

from importlib import import_module
from inspect import signature
from pathlib import Path

import pytest

MODULE_BY_NAME = {
    name: line.partition(":")[0]
    for line in (Path(__file__).parent / "released-names.txt").read_text().splitlines()
    if not line.startswith("#")
    for name in line.partition(":")[2].split()
}
FIT_OPTIONS = "time id entity ordinal category drop keep label_delay horizon threshold time_limit seed"

# The number of positional arguments, and the keyword arguments, of each documented call.
DOCUMENTED_CALLS = {
    "using": (0, "cache device scheduler"),
    "read_table": (1, ""),
    "load_train_and_test": (1, "label id"),
    "frequency_codes": (1, ""),
    "group_statistics": (3, ""),
    "find_keys": (0, "table labels time"),
    "Booster": (1, "trees learning_rate depth column_share patience watch ignore"),
    "Step": (2, "kind"),
    "Solution": (
        0,
        "name load models splitter metric submit seed steps transformer blender client_step pseudo_labels post_process",
    ),
    "compare": (2, ""),
    "ieee_first_xgb": (0, "effort"),
    "beeline_best": (1, ""),
    "simulated": (1, "rows load"),
    "simulate": (4, "announce"),
    "figure": (3, ""),
    "bars": (3, ""),
    "show": (1, ""),
    "count_by": (1, ""),
    "say": (1, ""),
    "finding": (1, ""),
    "state_data": (1, ""),
    "state_result": (1, ""),
    "direction": (4, ""),
    "show_importance": (1, "most"),
    "PodiumClassifier": (0, FIT_OPTIONS),
    "record": (2, "metric features parameters data"),
    "attach": (1, "leaderboard url note"),
    "runs": (0, "sort find"),
    "difference": (2, ""),
    "show_runs": (0, "sort find out"),
    "show_difference": (2, ""),
    "run_reports": (1, "settings out"),
    "solve": (2, "out effort seed"),
    "write_features": (2, "out"),
    "fit": (1, f"target out day_first device {FIT_OPTIONS}"),
    "predict": (2, "out threshold"),
    "update": (2, ""),
    "download": (1, "out"),
    "manage_cache": (1, ""),
}


def import_name(name):
    return getattr(import_module(MODULE_BY_NAME[name]), name)


@pytest.mark.parametrize("name", MODULE_BY_NAME)
def test_name_is_defined_at_released_path(name):
    definition = import_name(name)
    assert (definition.__module__, definition.__name__) == (MODULE_BY_NAME[name], name)


@pytest.mark.parametrize("name", DOCUMENTED_CALLS)
def test_signature_accepts_documented_call(name):
    positional_count, keywords = DOCUMENTED_CALLS[name]
    signature(import_name(name)).bind(*range(positional_count), **dict.fromkeys(keywords.split()))


def test_solution_has_documented_attributes():
    solution = import_name("ieee_first_xgb")(effort="quick")
    titles = [step.title for step in solution.steps]
    assert solution.metric == "auc"
    assert all(map(callable, (solution.load, solution.run, solution.submit)))
    assert len(solution.with_feature("constant", lambda table: 1).steps) == len(titles) + 1
    assert [step.title for step in solution.without(titles[-1]).steps] == titles[:-1]
    assert solution.replace(name="copy").name == "copy"

"""Usage: answers.py PACKAGE_FOLDER

Prints scripted answers to BFCL's parallel cases as JSON, each with the verdict of BFCL's own checker.
"""

import json
import random
import sys
import types
from collections import defaultdict
from pathlib import Path

SETS = ["parallel", "parallel_multiple", "live_parallel", "live_parallel_multiple"]
FOLDER = Path(sys.argv[1])
choices = random.Random(1)

# The real module imports every provider's SDK. The checker asks it only whether dots in names were replaced.
config = types.ModuleType("bfcl_eval.constants.model_config")
config.MODEL_CONFIG_MAPPING = defaultdict(lambda: types.SimpleNamespace(underscore_to_dot=False))
sys.modules[config.__name__] = config
sys.path.insert(0, str(FOLDER))
from bfcl_eval.constants.enums import Language  # noqa: E402
from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker  # noqa: E402


def accepted(value):
    """Picks among the values that an answer accepts. An empty text means that the field may be left out."""
    if isinstance(value, list):
        return [accepted(item) for item in value]
    if not isinstance(value, dict):
        return value
    picked = {
        key: choices.choice(listed) if isinstance(listed, list) and listed else listed for key, listed in value.items()
    }
    return {key: accepted(each) for key, each in picked.items() if each != ""}


def with_leaves(value, change):
    if isinstance(value, list):
        return [with_leaves(item, change) for item in value]
    if isinstance(value, dict):
        return {key: with_leaves(each, change) for key, each in value.items()}
    return change(value)


def respelt(value):
    return value.upper().replace("**", "^").replace(", ", ",") if isinstance(value, str) else value


def wrong(value):
    return not value if isinstance(value, bool) else value + "x" if isinstance(value, str) else (value or 0) + 7


def answers_to(truth):
    right = [{name: accepted(fields)} for call in truth for name, fields in call.items()]
    *rest, last = right
    return {
        "right": right,
        "reordered": right[::-1],
        "respelt": with_leaves(right, respelt),
        "doubled": [*right, last],
        "wrong value": [*rest, with_leaves(last, wrong)],
        "missing call": rest,
        "invented argument": [*rest, {name: {**fields, "made_up": 1} for name, fields in last.items()}],
    }


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


scripted = []
for name in SETS:
    file = FOLDER / "bfcl_eval/data" / f"BFCL_v4_{name}.json"
    truths = {row["id"]: row["ground_truth"] for row in rows(file.parent / "possible_answer" / file.name)}
    for case in rows(file):
        for kind, calls in answers_to(truths[case["id"]]).items():
            verdict = ast_checker(case["function"], calls, truths[case["id"]], Language.PYTHON, name, "model")
            names = [tool["name"] for tool in case["function"]]
            numbered = [[names.index(tool), fields] for call in calls for tool, fields in call.items()]
            scripted.append({"file": str(file), "id": case["id"], "kind": kind, "calls": numbered, **verdict})
json.dump(scripted, sys.stdout, default=str)

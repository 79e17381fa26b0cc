"""Format 2's models as the present format holds them. Each method had a layout of its own."""

from typing import Any

import numpy as np

State = dict[str, Any]

COLUMN_STEP = 32


def migrate(state: State) -> State:
    if state.get("method") not in LAYOUTS:
        return state
    migrated = LAYOUTS[state["method"]](state)
    if reference := state["reference"]:
        context = state.get("arc", state).get("context")
        reference["context_ids"] = context["ids"] if isinstance(context, dict) else []
    return {"method": state["method"], "reference": reference, **migrated}


def _pretrained(old: State, frozen: Any, state: State) -> State:
    return {
        "settings": {"config": old["config"]},
        "params": old["params"],
        "history": None if old["losses"] is None else {"losses": old["losses"]},
        "frozen": frozen,
        "state": frozen and {"params": old["params"], **state},
    }


def _arc(old: State) -> State:
    context: Any = old["context"]
    if context is None or context["kind"] == "none":
        return _pretrained(old, old["alignment"], {})
    if context["kind"] == "known":
        [embeddings] = context["embeddings"]
        known = {"embeddings": embeddings, "is_real": np.ones(len(embeddings), bool)}
        return _pretrained(old, old["alignment"], {"known": known})
    shots = {"embeddings": context["embeddings"], "sketches": context.get("sketches")}
    return _pretrained(
        old, old["alignment"], {"pseudo": {"shots": shots, "lowest": context.get("lowest")}}
    )


def _scout(old: State) -> State:
    """It knows no cases, and has no regression."""
    state, frozen = {"context": old["context"]}, old["profiling"]
    if lesson := old["lesson"]:
        means, deviations = (lesson["standardiser"][name] for name in ("means", "deviations"))
        spare = (0, -len(means) % COLUMN_STEP)
        frozen["label_features"] = {
            "means": np.pad(means, spare)[None],
            "deviations": np.pad(deviations, spare, constant_values=1)[None],
        }
        share = float(lesson["tree_share"]) if lesson["forest"] else 0.0
        state["label_model"] = {
            "adaptation": lesson["adaptation"],
            "adaptation_weight": 1 - share,
            "forest": lesson["forest"],
            "forest_weight": share,
            "counts": np.array([lesson["normals"], lesson["anomalies"]], np.int32),
        }
    return _pretrained(old, frozen, state)


def _blend(old: State) -> State:
    parts = {"scout": _scout(old["scout"]), "arc": _arc(old["arc"])}

    def both(key: str) -> State:
        return {name: part[key] for name, part in parts.items()}

    return {
        "settings": both("settings"),
        "params": both("params"),
        "history": None,
        "frozen": old["mixture"] and both("frozen"),
        "state": old["mixture"] and {**both("state"), "mixture": old["mixture"]},
    }


def _tgtod(old: State) -> State:
    trained = old["trained"]
    return {
        "settings": {"config": old["config"]},
        "params": trained["variables"],
        "history": {"losses": trained["losses"], "auprcs": trained["auprcs"]},
        "frozen": {**old["patching"], "slot_count": trained["slot_count"]},
        "state": trained["variables"],
    }


LAYOUTS = {"arc": _arc, "scout": _scout, "blend": _blend, "tgtod": _tgtod}

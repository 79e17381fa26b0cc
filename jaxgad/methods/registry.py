"""The methods by name: jaxgad's own, those registered in this process, and installed ones."""

import os
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from jaxgad.base.errors import InputError, reading
from jaxgad.methods.detector import Detector
from jaxgad.methods.pretrained import Pretrained, PretrainedMethod
from jaxgad.methods.protocol import Method
from jaxgad.methods.saving import restore_fields
from jaxgad.storage.checkpoint import load_checkpoint
from jaxgad.storage.code import MissingCodeError, full_name

ENTRY_POINTS = "jaxgad.methods"
# Each is imported only when it is used.
BUILT_IN = {
    "arc": "arc.detector:ARC",
    "arc_zero": "arc.zero:ARCZero",
    "blend": "blend.detector:Blend",
    "scout": "scout.detector:Scout",
    "tgtod": "tgtod.detector:TGTOD",
    "degree": "baselines.degree:Degree",
    "iforest": "baselines.isolation_forest:IsolationForest",
    "trees": "baselines.boosted_trees:BoostedTrees",
    "xgb_graph": "baselines.graph_trees:XGBGraph",
    "rf_graph": "baselines.graph_trees:RFGraph",
    "gcn": "baselines.gcn:GCN",
    "sgc": "baselines.sgc:SGC",
    "sage": "baselines.sage:SAGE",
    "gat": "baselines.gat:GAT",
    "gat_sep": "baselines.gat:SeparateGAT",
    "gin": "baselines.gin:GIN",
    "gt": "baselines.graph_transformer:GraphTransformer",
    "bwgnn": "baselines.bwgnn:BWGNN",
    "ghrn": "baselines.ghrn:GHRN",
    "graphmixer": "baselines.graphmixer:GraphMixer",
    "dominant": "baselines.dominant:DOMINANT",
    "cola": "baselines.cola:CoLA",
    "tam": "baselines.tam:TAM",
    "unprompt": "baselines.unprompt:UNPrompt",
    "anomalygfm": "baselines.anomalygfm:AnomalyGFM",
}
# These have no default, but saved models name them.
SAVED_ONLY = {
    "supervised": "supervised:Supervised",
    "event_scout": "scout.events.detector:EventScout",
}

_registered: dict[str, Callable[[], Any]] = {}


def register[Factory: Callable[[], Any]](factory: Factory, name: str | None = None) -> Factory:
    """Give a method a name in sweeps and saved models. It also serves as a class decorator.

    Args:
        factory: a subclass of `Method`, or a function without arguments that returns a detector.
        name: by default the method's own, or the function's.
    """
    if not callable(factory):
        raise InputError(f"register takes a Method's class or a function, not {factory!r}.")
    name = name or (factory.name if _is_method(factory) else factory.__name__)  # type: ignore[attr-defined]
    if name in BUILT_IN | SAVED_ONLY or name == "auto":
        raise InputError(f"{name!r} is one of jaxgad's own methods. Choose another name.")
    _registered[name] = factory
    return factory


def method_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_registered, *(point.name for point in _installed())]))


def is_method_name(name: object) -> bool:
    return isinstance(name, str) and (name in BUILT_IN or name in method_names())


def default_detector(name: str) -> Detector:
    """The method as it comes: with its shipped weights, if it has any."""
    if not is_method_name(name):
        raise InputError(f"No method {name!r}. Choose from {', '.join(method_names())}.")
    factory = _factory(name)
    return as_detector(getattr(factory, "pretrained", factory)())


def as_detector(method: Detector | Method) -> Detector:
    if isinstance(method, Detector):
        return method
    return _facade(type(method)).from_fields(method=method)


def _facade(kind: type[Method]) -> type[Detector]:
    return Pretrained if issubclass(kind, PretrainedMethod) else Detector


def load(path: str | os.PathLike[str], **parts: Any) -> Detector:
    """The detector that `Detector.save` wrote to this folder.

    Args:
        parts: modules or functions of your own that it was made with, such as `encoder=`. A Flax
            module whose class is already defined, and whose fields are plain, is found without.
    """
    saved = load_checkpoint(path)
    with reading(path, "a model that this jaxgad knows"):
        facade, kind = _classes_of(saved, path)
        try:
            return facade.from_fields(**restore_fields(kind, saved, parts))
        except MissingCodeError:
            # The module may be one of our encoders, or come with an installed method.
            import_module("jaxgad.nn.arc")
            for point in _installed():
                point.load()
            return facade.from_fields(**restore_fields(kind, saved, parts))


def _classes_of(saved: Mapping[str, Any], path: object) -> tuple[type[Detector], type[Method]]:
    name, written = saved["method"], saved.get("class", "jaxgad.")
    if name in BUILT_IN | SAVED_ONLY and written.startswith("jaxgad."):
        kind = _factory(name)
        return (_facade(kind), kind) if _is_method(kind) else (kind, kind.method_class)
    factories = map(_factory, method_names()[len(BUILT_IN) :])
    kinds = {each if _is_method(each) else type(as_detector(each()).method) for each in factories}
    # A class may have moved, as from a notebook to a package.
    named = [
        kind for kind in kinds if kind.name == name and not full_name(kind).startswith("jaxgad.")
    ]
    matching = [kind for kind in named if full_name(kind) == written] or named
    if len(matching) > 1:
        raise InputError(
            f"{path} holds a {name!r} model, and several registered classes have that name."
        )
    if matching:
        return _facade(matching[0]), matching[0]
    raise InputError(
        f"{path} holds a {name!r} model. If that method is your own, pass its class to "
        "jaxgad.register first. Otherwise install its package, or upgrade jaxgad."
    )


def _factory(name: str) -> Any:
    if place := (BUILT_IN | SAVED_ONLY).get(name):
        module, _, attribute = place.partition(":")
        return getattr(import_module(f"jaxgad.methods.{module}"), attribute)
    if name in _registered:
        return _registered[name]
    return next(point for point in _installed() if point.name == name).load()


def _installed() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


def _is_method(factory: Any) -> bool:
    return isinstance(factory, type) and issubclass(factory, Method)

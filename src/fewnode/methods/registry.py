"""Methods by name. A module is imported only when its method is asked for."""

from dataclasses import fields
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from fewnode.core.errors import InputError, some

if TYPE_CHECKING:
    from fewnode.methods.base import Method
    from fewnode.methods.contract import Hooks

ENTRY_POINT_GROUP = "fewnode.methods"

BUILT_IN = {
    "auto": "auto:Auto",
    "vnt": "vnt:VNT",
    "vnt-gppe": "vnt:VNTGPPE",
    "gil": "gil:GIL",
    "maml": "baselines.meta.maml:MAML",
    "protonet": "baselines.meta.protonet:ProtoNet",
    "meta-gnn": "baselines.meta.meta_gnn:MetaGNN",
    "gpn": "baselines.meta.gpn:GPN",
    "amm-gnn": "baselines.meta.amm_gnn:AMMGNN",
    "g-meta": "baselines.meta.g_meta:GMeta",
    "tent": "baselines.meta.tent:TENT",
    "mvgrl": "baselines.contrastive.mvgrl:MVGRL",
    "graphcl": "baselines.contrastive.graphcl:GraphCL",
    "grace": "baselines.contrastive.grace:GRACE",
    "bgrl": "baselines.contrastive.bgrl:BGRL",
    "merit": "baselines.contrastive.merit:MERIT",
    "sugrl": "baselines.contrastive.sugrl:SUGRL",
    "star": "baselines.contrastive.star:STAR",
    "gppt": "baselines.prompting.gppt:GPPT",
    "graphprompt": "baselines.prompting.graphprompt:GraphPrompt",
    "label-propagation": "baselines.classic.label_propagation:LabelPropagation",
    "poisson": "baselines.classic.poisson:Poisson",
    "correct-and-smooth": "baselines.classic.correct_and_smooth:CorrectAndSmooth",
    "modularity": "baselines.classic.modularity:Modularity",
    "deepwalk": "baselines.classic.deepwalk:DeepWalk",
    "planetoid": "baselines.classic.planetoid:Planetoid",
    "gcn": "baselines.gnn.gcn:GCN",
    "chebnet": "baselines.gnn.chebnet:ChebNet",
    "gat": "baselines.gnn.gat:GAT",
    "monet": "baselines.gnn.monet:MoNet",
    "tagcn": "baselines.gnn.tagcn:TAGCN",
    "agnn": "baselines.gnn.agnn:AGNN",
    "dgcn": "baselines.gnn.dgcn:DGCN",
    "n-gcn": "baselines.gnn.n_gcn:NGCN",
}


def method_names() -> list[str]:
    """The built-in methods, then those that installed packages add."""
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - BUILT_IN.keys())]


def method_class(name: str) -> "type[Method]":
    if name in BUILT_IN:
        module, _, attribute = BUILT_IN[name].partition(":")
        try:
            return getattr(import_module(f"fewnode.methods.{module}"), attribute)
        except ModuleNotFoundError as error:
            if error.name != "torch_geometric":
                raise
            raise InputError(
                f"The method {name!r} needs PyTorch Geometric: install fewnode's `baselines` extra."
            ) from None
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry.load()
    near = get_close_matches(name.lower(), method_names(), n=1)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    raise InputError(f"There is no method {name!r}. {hint}`fewnode methods` lists them.")


def make_method(name: str, **settings: Any) -> "Method":
    cls = method_class(name)
    known = [field.name for field in fields(cls)]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"The method {name!r} has no setting {some(unknown)}. It has: {', '.join(known)}.")
    return cls(**settings)


def method_name(method: "Hooks") -> str:
    """The name that `method` is registered under, or else its class's."""
    cls = type(method)
    # Looking through the installed packages takes a while.
    names = BUILT_IN if cls.__module__.startswith("fewnode.") else method_names()
    likely = (name for name in names if BUILT_IN.get(name, cls.__name__).endswith(cls.__name__))
    return next((name for name in likely if method_class(name) is cls), cls.__name__)

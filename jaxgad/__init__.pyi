from .arc.config import ARCConfig as ARCConfig
from .arc.detector import ARC as ARC
from .compute.compilation import enable_compilation_cache as enable_compilation_cache
from .compute.metrics import Metrics as Metrics
from .compute.metrics import measure as measure
from .detector import Detector as Detector
from .errors import InputError as InputError
from .graph.graph import Graph as Graph
from .methods import load as load
from .readers.arrays import from_arrays as from_arrays
from .readers.dispatch import read_graph as read_graph
from .readers.interop import to_frames as to_frames
from .readers.interop import to_jraph as to_jraph
from .readers.interop import to_networkx as to_networkx
from .readers.interop import to_pyg as to_pyg
from .readers.interop import to_scipy as to_scipy
from .readers.labels import read_labels as read_labels
from .readers.schema import Schema as Schema
from .result import Result as Result
from .synthetic.communities import community_graph as community_graph
from .synthetic.injection import inject_anomalies as inject_anomalies
from .synthetic.payments import payment_tables as payment_tables
from .tgtod.config import TGTODConfig as TGTODConfig
from .tgtod.detector import TGTOD as TGTOD

__version__: str

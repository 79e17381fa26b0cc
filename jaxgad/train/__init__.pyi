from .loop import train as train
from .loop import train_seeds as train_seeds
from .objective import Objective as Objective
from .options import History as History
from .options import Trained as Trained
from .options import TrainingOptions as TrainingOptions

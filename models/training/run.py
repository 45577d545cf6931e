from .request import Request as Request
from .request import train as train

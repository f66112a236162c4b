"""Open-vocabulary detectors that run in this process. Importing these does not import torch."""

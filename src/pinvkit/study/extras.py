"""The packages that only plots and progress bars need."""

from importlib import import_module
from types import ModuleType


def require(module: str, feature: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{feature} need {package}: pip install 'pinvkit[study]'") from error

"""The packages that only plots and progress bars need."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def require(module: str, feature: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{feature} need {package}: pip install 'pinvkit[study]'") from error


def with_progress[Step](steps: list[Step], title: str, progress: bool | None) -> Iterable[Step]:
    """The steps behind a progress bar if one is asked for, or by default if tqdm is installed."""
    if progress or (progress is None and find_spec("tqdm")):
        return require("tqdm", "progress bars").tqdm(steps, desc=title, leave=False)
    return steps

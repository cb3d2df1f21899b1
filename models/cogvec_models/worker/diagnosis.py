"""Why a model would not load, in words that tell the user what to do."""

from cogvec_models.errors import ModelError, brief
from cogvec_models.source import Source


def explain_load_failure(source: Source, error: BaseException) -> ModelError:
    return ModelError(f"Cannot load the model {source.name}: {brief(error)}. Check its name.")

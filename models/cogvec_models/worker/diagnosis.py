"""Why a model would not load, in words that tell the user what to do."""

from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_url

from cogvec_models.errors import ModelError, brief
from cogvec_models.source import Source

# Matched by name, since Hugging Face moves these classes and swaps its HTTP client now and then.
_UNKNOWN = {"RepositoryNotFoundError", "RemoteEntryNotFoundError"}
_UNREACHABLE = {"LocalEntryNotFoundError", "OfflineModeIsEnabled", "TransportError"}


def hub_is_unreachable(source: Source) -> bool:
    """Ask once. Left to itself, the loader would retry file after file for over a minute."""
    try:
        get_hf_file_metadata(hf_hub_url(source.location, "modules.json"))
    except Exception as error:
        return bool(_kinds(error) & _UNREACHABLE)
    return False


def explain_load_failure(source: Source, error: BaseException) -> ModelError:
    chain, kinds = list(_causes(error)), _kinds(error)
    statuses = {getattr(getattr(cause, "response", None), "status_code", 0) for cause in chain}
    if any("trust_remote_code" in str(cause) for cause in chain):
        advice = "it needs its own Python code, which cogvec never runs. Choose another model."
    elif Path(source.location).is_absolute():
        advice = f"{brief(error)}. Check that the folder holds a whole, undamaged model."
    elif kinds & _UNKNOWN or statuses & {401, 403, 404}:
        advice = (
            "there is no such folder, and Hugging Face has no such model open to you. "
            "Check the name, and set HF_TOKEN if the model is private or gated."
        )
    elif kinds & _UNREACHABLE:
        advice = (
            "Hugging Face cannot be reached, or the download was cut off. Check the network and "
            "HF_HUB_OFFLINE and try again, or give a folder that holds the model."
        )
    else:
        advice = (
            f"{brief(error)}. If the download is damaged, remove it with "
            f"`hf cache rm model/{source.location}` and try again; else choose another model."
        )
    return ModelError(f"Cannot load the model {source.name}: {advice}")


def _kinds(error: BaseException) -> set[str]:
    return {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__

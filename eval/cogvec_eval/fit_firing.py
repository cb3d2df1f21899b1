"""The weights by which schemas fire on meaning, fitted to a labelled set.

python -m cogvec_eval.fit_firing FOLDER
"""

import json
from pathlib import Path

import click
import numpy as np
from sklearn.linear_model import LogisticRegression

from cogvec import CogvecError
from cogvec.schemas.fit import WEIGHTS, clues
from cogvec_eval.firing import read_set
from cogvec_models import Embedder, load_embedder

FALSE_FIRINGS = 0.085  # with the 49 schemas of the tuning set; a third of them give about 0.05


def fit_weights(folder: Path, model: Embedder) -> dict[str, float]:
    """The bias lets `FALSE_FIRINGS` of the other prompts fire."""
    summaries, prompts = read_set(folder)
    found = [clues(model, prompt.text, list(summaries.items())) for prompt in prompts]
    names = [name for name in WEIGHTS if name != "bias"]
    values = np.array([[[each[name] for name in names] for each in row] for row in found])
    is_due = np.array([[name in prompt.due for name in summaries] for prompt in prompts])
    is_other = np.array([not prompt.due for prompt in prompts])
    if is_other.all() or not is_other.any():
        raise CogvecError(f"{folder} needs both prompts that fire a schema and some that do not.")
    # A second schema on a due prompt is often related, and breaks no silence.
    costs = np.where(is_due | is_other[:, None], 1, 0.05)
    fitted = LogisticRegression(C=10, max_iter=1_000).fit(
        values.reshape(-1, len(names)), is_due.ravel(), costs.ravel()
    )
    weights = fitted.coef_[0].round(2)
    bar = np.quantile((values[is_other] @ weights).max(axis=1), 1 - FALSE_FIRINGS)
    return dict(zip(names, weights.tolist(), strict=True)) | {"bias": round(-float(bar), 2)}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Print the WEIGHTS of cogvec/schemas/fit.py that suit the set in FOLDER."""
    try:
        click.echo(json.dumps(fit_weights(folder, load_embedder()), indent=4))
    except CogvecError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()

"""Migration of the column encoders of an AutoCostClassifier from releases 0.1.0 and 0.2.0."""

import numpy as np

from cstext.auto.encoding.columns import (
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumericColumnEncoder,
    TextEncoder,
)
from cstext.auto.encoding.table import TableEncoder
from cstext.costs.labels import normalize_text


def migrate_features(features: TableEncoder) -> None:
    """Upgrade an unpickled `features` and its encoders in place. A current one is unchanged.

    The scikit-learn objects in it are read only through their fitted attributes, so they may be
    stubs. The attributes that are only renamed or added are listed in ``FORMAT_CHANGES``.
    """
    state = vars(features)
    if "scaler" not in state:
        return
    scaler, svd, pca = state.pop("scaler"), state.pop("summary"), state.pop("components")
    state.update(vars(TableEncoder()) | state)
    if scaler is not None:
        features.column_scales = np.asarray(scaler.scale_, float)
        # The base learners were fitted on all columns, unused ones included.
        features.used_columns = np.arange(len(features.column_scales))
    if svd is not None:
        features.svd_components = np.asfortranarray(svd.components_)
    if pca is not None:
        features.pca_components, features.pca_mean = pca.components_, pca.mean_
    for encoder in features.encoders:
        _migrate_encoder(encoder)


def _migrate_encoder(encoder: Encoder) -> None:
    state = vars(encoder)
    if isinstance(encoder, NumericColumnEncoder | DateEncoder):
        tokens = state.pop("strays", None)  # 0.1.0 did not record them.
        encoder.missing_tokens = None if tokens is None else sorted(map(normalize_text, tokens))
    if isinstance(encoder, NumericColumnEncoder | CategoryEncoder):
        encoder.levels = [] if state["levels"] is None else list(map(str, encoder.levels))
    if isinstance(encoder, TextEncoder):
        vectorizer = state.pop("words")
        encoder.vocabulary = {word: int(index) for word, index in vectorizer.vocabulary_.items()}
        # TfidfVectorizer.idf_ is a property, which a stub lacks.
        encoder.idf = np.asarray(getattr(vectorizer, "_tfidf", vectorizer).idf_)

"""Vector search by FAISS, with one slot for each row of the catalog."""

import faiss
import numpy as np
from numpy.typing import NDArray

from cogvec_indexer.postings import Rows

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]


class VectorIndex:
    """Exact inner-product search. A slot holds zeros until its row is embedded.

    Vectors are half floats, as in the store: a scan is bound by how much memory it reads.
    """

    def __init__(self, dimension: int) -> None:
        self._index = faiss.IndexScalarQuantizer(
            dimension, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        self.ready: Mask = np.zeros(0, bool)

    def grow(self, count: int) -> None:
        """Add empty slots."""
        self._index.add_sa_codes(np.zeros((count, self._index.code_size), np.uint8))
        self.ready = np.append(self.ready, np.zeros(count, bool))

    def put(self, rows: Rows, vectors: NDArray[np.float16]) -> None:
        """Fill slots."""
        self._slots()[rows] = vectors
        self.ready[rows] = True

    def get(self, rows: Rows) -> Floats:
        """The vectors of some rows."""
        return self._slots()[rows].astype(np.float32)

    def search(self, query: Floats, count: int, allowed: Mask) -> Rows:
        """The nearest of the allowed rows. The filter applies before the cut."""
        bits = np.packbits(allowed & self.ready, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        # The setting is per thread. For one query, more threads only spin on the agent's cores.
        faiss.omp_set_num_threads(1)
        _, found = self._index.search(
            query[None], count, params=faiss.SearchParameters(sel=selector)
        )
        rows: Rows = found[0][found[0] >= 0]
        return rows

    def _slots(self) -> NDArray[np.float16]:
        """FAISS's own memory, which moves when the index grows."""
        count, dimension = self._index.ntotal, self._index.d
        if not count:
            return np.zeros((0, dimension), np.float16)
        codes: NDArray[np.uint8] = faiss.rev_swig_ptr(
            self._index.codes.data(), count * dimension * 2
        )
        return codes.view(np.float16).reshape(count, dimension)

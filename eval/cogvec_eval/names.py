"""The names of the metrics, apart from their code so that `--help` loads no library."""

FILE_METRICS = ("R@1", "R@5", "R@10", "MRR@10", "nDCG@10")
EVIDENCE = "evidence@4k"
QUALITY = (*FILE_METRICS, EVIDENCE)
"""Each runs from 0 to 1, and more is better."""
HEADLINE = "nDCG@10"
CHARACTERS = "characters"
LATENCY = "latency_ms"

DEFAULT_SYSTEM = "default"

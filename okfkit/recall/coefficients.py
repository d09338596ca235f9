"""The gate's coefficients, as `python -m benchmarks.quality.fit` wrote them."""

BIAS = 1.072
RIVALS = -0.942
COEFFICIENTS = {
    "vault_size": -0.173,
    "tiny_vault": -1.977,
    "note_length": -0.749,
    "prompt_words": 2.987,
    "clause_weight": 2.804,
    "phrases": 0.744,
    "one_term": -1.150,
    "everyday_terms": -1.075,
    "own_terms": 1.208,
    "name_words": 2.575,
    "named": 3.724,
    "name_missing": -0.216,
    "within_name": 11.579,
    "within_prompt": 6.504,
    "crowd": -2.414,
    "short_prompt": -3.834,
    "unspaced": -0.359,
    "unspaced_clause": 10.056,
    "unspaced_name_missing": -1.296,
}

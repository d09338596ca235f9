"""The gate's coefficients, as `python -m benchmarks.quality.fit` wrote them."""

BIAS = 0.283
RIVALS = -0.933
COEFFICIENTS = {
    "score": -0.056,
    "vault_size": -0.077,
    "note_length": -0.850,
    "prompt_words": 3.068,
    "clause_weight": 3.357,
    "phrases": 0.738,
    "one_term": -1.030,
    "everyday_terms": -1.192,
    "own_terms": 1.215,
    "name_words": 2.704,
    "named": 3.652,
    "name_missing": -0.238,
    "within_name": 10.016,
    "within_prompt": 4.463,
    "crowd": -1.956,
    "short_prompt": -3.843,
    "unspaced": -0.234,
    "unspaced_clause": 9.525,
    "unspaced_name_missing": -1.200,
}

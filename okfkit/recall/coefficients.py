"""The gate's coefficients, as `python -m benchmarks.quality.fit` wrote them."""

BIAS = -0.355
RIVALS = -0.962
COEFFICIENTS = {
    "vault_size": -0.756,
    "tiny_vault": -3.156,
    "note_length": -0.544,
    "prompt_words": 5.409,
    "clause_weight": 4.720,
    "phrases": 0.826,
    "together": 3.286,
    "passage": -4.340,
    "one_term": -1.011,
    "everyday_terms": -1.337,
    "own_terms": 1.019,
    "name_words": 3.076,
    "named": 2.829,
    "name_missing": -0.014,
    "within_name": 10.827,
    "within_prompt": 7.728,
    "best_score": 0.340,
    "crowd": -2.269,
    "short_prompt": -2.078,
    "unspaced": -1.519,
    "unspaced_clause": 12.364,
    "unspaced_name_missing": -1.906,
}

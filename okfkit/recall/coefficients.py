BIAS = -3.0
COEFFICIENTS = {"share": 10.0, "lead": 4.0}

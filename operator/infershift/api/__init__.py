"""The InferenceWorkload resource: the one source of its CRD, its defaults and its descriptions."""

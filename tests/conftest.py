from hypothesis import settings

# The same examples on every run, and no deadline: speed belongs in benchmarks.
settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")

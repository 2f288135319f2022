"""For a longer, unseeded search: pytest tests/fuzz -n0 --hypothesis-profile fuzz"""

from hypothesis import settings

settings.register_profile("fuzz", max_examples=1500, derandomize=False, deadline=None, database=None)

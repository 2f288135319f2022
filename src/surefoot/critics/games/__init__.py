"""One model for all games, which answers Choice and Boolean questions, and the questions that train it.

The method is NanoJev's (TianyuCodings/NanoJev, MIT).
"""

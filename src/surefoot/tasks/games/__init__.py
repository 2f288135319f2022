"""Games whose moves are described in text: Maze, Snake and ViZDoom, their teachers, and their cases.

The games' design is from NanoJev (TianyuCodings/NanoJev, MIT).
"""

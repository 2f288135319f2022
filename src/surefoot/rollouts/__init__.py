"""Playing episodes: environments, the one loop, its workers, and replay."""

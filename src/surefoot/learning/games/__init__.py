"""What games add to learning: question datasets, a teacher to retain, and scores by task."""

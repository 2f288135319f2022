"""The data model, the native store, and a reader for each outside format."""

"""The jobs that users ask for. Each command is a thin call of one function here."""

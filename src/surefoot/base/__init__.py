"""What every layer shares: errors, settings, random draws, progress bars and saved folders."""

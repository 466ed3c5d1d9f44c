"""What every model family shares: settings, fits, sampling and saving."""

"""Pictures. No other package draws."""

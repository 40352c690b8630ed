"""The HTML report, its animation and all other plots. No other package draws."""

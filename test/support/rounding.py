"""Descriptions as an exporter with few digits writes them."""

import re


def rounded(text, decimals):
    def shorten(match):
        words = (f"{float(word):.{decimals}f}" for word in match[2].split())
        return f'{match[1]}="{" ".join(words)}"'

    return re.sub(r'\b(xyz|rpy)="([^"]*)"', shorten, text)

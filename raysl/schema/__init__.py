"""Columns and their types: text cells, dates, names, and the layout that all inputs share."""

"""Figures from arrays and tables. No physics is computed here."""

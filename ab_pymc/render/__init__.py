"""Text, pages, tables for a paper and figures, from plain data. No result class is known here."""

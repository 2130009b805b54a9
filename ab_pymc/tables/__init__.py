"""The loss table, and how it is made from predictions, frames and what was read from files."""

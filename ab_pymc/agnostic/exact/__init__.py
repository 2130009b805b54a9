"""What checks the draws: formulas, and fresh draws that start again from the table's raw rows."""

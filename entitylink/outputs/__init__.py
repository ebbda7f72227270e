"""Links in other forms: a table, NIF, a review sheet, a DataFrame, or a file that follows a store."""

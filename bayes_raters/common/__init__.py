"""What every layer needs: the input error, array types, and the spelling of ids and paths."""

"""Finding the code that bears on a text, with no model."""

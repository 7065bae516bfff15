"""The built-in scenes. Each module holds the class of its own name."""

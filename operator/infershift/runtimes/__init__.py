"""What is known about each model server, as data."""

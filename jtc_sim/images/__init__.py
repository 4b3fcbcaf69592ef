"""Reading and writing image files, sample scenes, and noise."""

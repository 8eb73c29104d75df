"""The passes between levels, and the emitters that print source."""

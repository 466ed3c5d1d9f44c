"""The study designs of the papers, on any ratings."""

"""Models from outside the package that join a comparison."""

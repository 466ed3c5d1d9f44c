"""Judges beside reference raters: estimates on the reference's terms, and checks of each judge."""

"""From files and frames to plain records, which `data` makes into `Ratings` and `Items`."""

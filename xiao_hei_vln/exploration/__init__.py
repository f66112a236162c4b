"""Where to look next: viewpoints, and the points that a look from each is expected to gain."""

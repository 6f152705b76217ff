"""Where pools live, which one serves a path, what its root holds, and the settings that govern them."""

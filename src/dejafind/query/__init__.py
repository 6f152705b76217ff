"""Plain data that all stages share: what a search asks for, what they pass on, and what they count."""

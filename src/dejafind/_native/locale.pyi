def character_set() -> str | None:
    """That of the locale which the process's environment names; None if it is not installed."""

from grep_fixtures import tree  # noqa: F401

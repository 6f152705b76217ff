from grep_fixtures import like_rg, tree  # noqa: F401

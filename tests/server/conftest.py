from watch_fixtures import idle_watcher, shared_watcher, tree, vouching, watcher  # noqa: F401

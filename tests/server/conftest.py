from watch_fixtures import idle_watcher, shared_watcher, tree, warm_watcher, watcher  # noqa: F401

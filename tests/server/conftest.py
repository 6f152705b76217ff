from watch_fixtures import idle_watcher, shared_watcher, small_tree, tree, warm_watcher, watcher  # noqa: F401

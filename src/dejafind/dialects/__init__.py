"""The command lines of fd, ripgrep and GNU wc. Each turns its own into a query, and prints the results."""

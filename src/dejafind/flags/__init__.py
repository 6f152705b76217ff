"""Flag tables, and all that is made from them: the parser, help, man pages and completions."""

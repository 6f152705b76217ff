"""The tasks that grep and wc run on each block, and the merging of their results in order."""

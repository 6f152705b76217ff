"""The process that answers searches of watched trees: its socket, its dispatcher and its workers."""

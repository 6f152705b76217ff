"""The functions that `dejafind` exports. Import them from there."""

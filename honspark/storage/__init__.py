"""File access, local or remote: the filesystem layer, locks, atomic writes, tabular input and model files."""

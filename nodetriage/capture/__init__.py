"""Raw observations of a node, and how they are stored on disk."""

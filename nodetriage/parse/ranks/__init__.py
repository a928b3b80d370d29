"""The parsers that fill the table of a job's ranks."""

"""Results of one node or a fleet, as text and as files."""

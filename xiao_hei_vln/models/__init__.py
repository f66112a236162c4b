"""Chat models behind one validated, bounded and receipted call."""

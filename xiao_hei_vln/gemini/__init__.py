"""The original stack's Gemini batch command."""

"""Any detector behind HTTP, so that torch can live in another container or on another machine."""

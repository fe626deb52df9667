"""Every parameter, its limits, and the files and option strings that people type."""

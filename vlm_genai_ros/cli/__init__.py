"""The `vlm-genai` command, one file a verb."""

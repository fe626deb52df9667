"""The small, quick model beside the large one: its encoder, and the checks that it is taught."""

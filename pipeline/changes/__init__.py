"""What new rows do to the stored ones, and to the rejects of earlier loads."""

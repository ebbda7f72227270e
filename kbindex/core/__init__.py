"""What every package needs: errors, progress, files, locks, publishing and the task runner."""

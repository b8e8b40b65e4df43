"""The work on one partition, and the engines that run it."""

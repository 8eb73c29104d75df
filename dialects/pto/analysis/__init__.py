"""What can be known about handles and integers before a kernel runs."""

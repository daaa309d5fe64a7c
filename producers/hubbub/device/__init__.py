"""What a Client is made of. Only `enrolment` and `reporting` load NumPy, and only when needed."""

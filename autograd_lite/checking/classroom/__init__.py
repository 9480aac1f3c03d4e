"""`autograd-lite mark`: a teacher's questions, put to the files that students hand in."""

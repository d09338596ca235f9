"""The files on disk. Notes are read and parsed here and nowhere else."""

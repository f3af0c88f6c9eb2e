"""What the tests share: exact answers, error ratios, matrices and subprocesses."""

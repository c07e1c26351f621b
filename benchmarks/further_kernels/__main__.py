import sys

from benchmarks.further_kernels import CASES
from benchmarks.plain_kernels import report

report(CASES, sys.argv[1:])

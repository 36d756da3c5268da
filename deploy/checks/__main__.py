"""Runs the checks. Start it with scripts/check-stack, which provides the programs they need."""

import sys
import unittest
from pathlib import Path

loader = unittest.TestLoader()
loader.testNamePatterns = [f"*{pattern}*" for pattern in sys.argv[1:]] or None
checks = loader.discover(str(Path(__file__).parent), pattern="check_*.py")
result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(checks)

# A check fails once however many of its subtests do. A failed set-up is a failure, but never ran.
failed = {getattr(test, "test_case", test) for test, _ in result.failures + result.errors}
passed = result.testsRun - sum(isinstance(test, unittest.TestCase) for test in failed)
print(f"{passed} passed, {len(failed)} failed")
sys.exit(1 if failed or not passed else 0)

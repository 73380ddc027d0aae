"""apps/numoracle/commands/grade.cpp starts this module, with its options as one JSON object."""

import json
import os
import sys
import traceback

from numoracle._native import InputError
from numoracle._triton.failures import ToolFailure
from numoracle._triton.processes import end_with_parent

_EXIT_CODES = {"accepted": 0, "rejected": 1, "inconclusive": 3}


def main() -> int:
    end_with_parent()
    # Whatever the problem or the solution prints must not pass for the result.
    result = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        from numoracle._grading.grader import Options, grade

        options = Options(**json.loads(sys.argv[1]))
        graded = grade(options)
        with result:
            result.write(json.dumps(graded.details()) + "\n" if options.as_json else graded.text())
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except (Exception, ToolFailure) as error:
        is_known = isinstance(error, ToolFailure | ImportError)
        print(f"error: {error if is_known else traceback.format_exc()}", file=sys.stderr)
        return 4
    return _EXIT_CODES[graded.verdict()]


if __name__ == "__main__":
    sys.exit(main())

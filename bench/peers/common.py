"""What the peer scripts share: see peers.go for the protocol."""
import json
import sys
import time


def measure_seconds(operation):
    """The CPU time of one call in the fastest of five rounds, after a warm-up. A slow call is timed once."""
    start = time.process_time()
    operation()
    if (first := time.process_time() - start) > 5:
        return [first]
    rounds = []
    for _ in range(5):
        start, calls = time.process_time(), 0
        while time.process_time() - start < 0.25:
            operation()
            calls += 1
        rounds.append((time.process_time() - start) / calls)
    return [min(rounds)]


def respond(**jobs):
    """Do the job that the case names."""
    case = json.load(sys.stdin)
    json.dump([float(number) for number in jobs[case["job"]](case, **case["settings"])], sys.stdout)

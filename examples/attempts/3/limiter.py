import threading
import time


class Limiter:
    """Allows `rate` requests a second, in bursts of up to `burst`."""

    def __init__(self, rate, burst):
        self.rate, self.burst = rate, burst
        self.tokens, self.seen = burst, time.monotonic()
        self.lock = threading.Lock()

    def allow(self):
        with self.lock:
            return self.take()

    def take(self):
        now = time.monotonic()
        self.tokens = min(self.burst, self.tokens + (now - self.seen) * self.rate)
        self.seen = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True

    def retry_after(self):
        with self.lock:
            return max(0, (1 - self.tokens) / self.rate)

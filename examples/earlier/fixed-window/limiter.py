import time


class Limiter:
    def __init__(self, rate):
        self.rate, self.second, self.count = rate, 0, 0

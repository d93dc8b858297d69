from limiter import Limiter

limiter = Limiter(rate=5, burst=10)


def handle(request):
    if not limiter.allow():
        return 429, {}
    return 200, {}

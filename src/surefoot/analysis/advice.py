def advise_on(*a, **k):
    raise SystemError

Stepper = step = unconverged = None


def check_start(*a):
    pass

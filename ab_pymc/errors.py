"""The error and the warnings that the package raises."""


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause and the remedy."""


class DataWarning(UserWarning):
    """The answer follows from the data as given, but they or the stated settings limit it."""


class ConvergenceWarning(UserWarning):
    """An MCMC run shows signs that its draws cannot be trusted."""

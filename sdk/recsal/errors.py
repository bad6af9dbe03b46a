"""The exception and warning types of recsal."""


class RecsalError(Exception):
    """The base class of recsal's exceptions. The message is one line, suitable for end users."""


class PhotoError(RecsalError):
    """A photo cannot be read or written."""


class MaskError(RecsalError):
    """A mask cannot be read, or does not match its photo."""


class TooLargeError(RecsalError):
    """An image has more pixels than `max_pixels`."""


class ModelError(RecsalError):
    """A model directory or a recipe is missing, damaged or from a later release."""


class BackendError(RecsalError):
    """The requested backend cannot run."""


class Cancelled(RecsalError):
    """The caller's `cancel` event stopped an edit."""


class LossWarning(UserWarning):
    """A file was written, but its format cannot store some data of the source."""

"""Collects the device rules that a text breaks."""

import warnings

from ascend_lang import emulator


def reports(source, *arguments):
    """The warnings of a launch of `k`, or else its error. With no blocks, nothing is executed."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            emulator.load(source).launch("k", *arguments, blocks=0)
        except emulator.DeviceRuleError as error:
            return [error]
    return [warning.message for warning in caught]


def verdict(source, *arguments):
    """Such as "error[scalar-cast]", or "" if there is no report."""
    return " ".join(sorted({str(each).partition(":")[0] for each in reports(source, *arguments)}))

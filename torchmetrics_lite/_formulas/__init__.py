"""Pure functions of what the statistics read out, in float64, and the types of results.

A formula that `forward` may call does not branch on values, as that would wait for the device.
"""

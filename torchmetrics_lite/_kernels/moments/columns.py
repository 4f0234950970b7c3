"""The moments of one output, in their order.

The spreads are sums of squares and of products about the means. Sums about 0 would lose every digit of the variance
once the mean is large.
"""

COUNT, WEIGHT, PREDS_MEAN, TARGET_MEAN, PREDS_SPREAD, TARGET_SPREAD, JOINT_SPREAD, SQUARED_ERROR, ABSOLUTE_ERROR = (
    range(9)
)
COLUMNS = 9

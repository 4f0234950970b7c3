"""How a ratio is described to a kernel."""

# A label without rows, beside others that have some, has the value NaN, which every average leaves out.
# How the classes' ratios are averaged. MACRO is over the classes whose size is not 0, and WEIGHTED is by size.
# So is WEIGHTED_OR_ALIKE, but if the sizes sum to 0 it is over every class.
PER_CLASS, MICRO, MACRO, EVERY_CLASS, WEIGHTED, WEIGHTED_OR_ALIKE = range(6)

# The numbers: the coefficients of TP, FP, TN and FN in a class's part, whole and size, and then `zero_division`.
PART, WHOLE, SIZE, ZERO_DIVISION = 0, 4, 8, 12

"""What the CPU's loops are made of. Only the build imports these modules, and none of them imports torch."""

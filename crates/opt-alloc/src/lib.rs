//! Scalar replacement and expansion of allocations.

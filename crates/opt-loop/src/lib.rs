//! Loop rotation, versioning and unrolling.

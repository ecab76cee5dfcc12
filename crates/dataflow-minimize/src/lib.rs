//! Merges equivalent equations by partition refinement.

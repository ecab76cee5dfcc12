//! An optimizing sea-of-nodes compiler for Simple and Heptagon.

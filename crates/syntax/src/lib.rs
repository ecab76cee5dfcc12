//! A lossless syntax tree for the Simple language.

//! Names, types, null and mutability rules of the Simple language.

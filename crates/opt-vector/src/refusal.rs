//! Why a loop is left alone, in its author's terms.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Nest,
    Large,
    Calls,
    Checks,
    LeavesEarly,
    Uncounted,
    Short,
    Branches,
    NoArray,
    Scattered,
    /// With what it does.
    Operation(&'static str),
    Carried,
    FloatSum,
    Dependence,
    Tests,
    Faults,
    Unprofitable,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this loop is not vectorized: ")?;
        f.write_str(match self {
            Refusal::Nest => "it holds another loop",
            Refusal::Large => "it is too large, or its function is",
            Refusal::Calls => "it calls, allocates, or makes an access that must keep its place",
            Refusal::Checks => "a check in it may fail",
            Refusal::LeavesEarly => "it can be left early",
            Refusal::Uncounted => "its number of trips is not known when it starts",
            Refusal::Short => "it makes too few trips, or a fill or copy has taken its place",
            Refusal::Branches => "it branches in too many ways",
            Refusal::NoArray => "it goes through no array",
            Refusal::Scattered => "an access does not move by one element in each trip",
            Refusal::Operation(work) => return write!(f, "it {work}"),
            Refusal::Carried => "each trip needs a value from the one before",
            Refusal::FloatSum => "it accumulates floats, whose order must be kept",
            Refusal::Dependence => "a trip touches an element that a trip just before it touched, and one writes it",
            Refusal::Tests => "too many of its arrays may overlap",
            Refusal::Faults => "an access may be out of bounds, and the stores before it would show",
            Refusal::Unprofitable => "vectors would be no quicker",
        })
    }
}

//! Choosing passes, and checking their order.

use shoal_ir_graph::Stage;

use crate::{Error, Level, Pass, passes};

/// A sequence of passes.
#[derive(Clone, Debug)]
pub struct Pipeline {
    passes: Vec<Pass>,
    pub(crate) level: Level,
    /// Whether the passes were named one by one, so that none may be left out to suit the input.
    pub(crate) is_exact: bool,
    /// Whether it has a pass that is not a standard one, and so may do anything.
    pub(crate) is_extended: bool,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self::new(Level::default())
    }
}

impl Pipeline {
    /// The standard pipeline of a level.
    pub fn new(level: Level) -> Self {
        Self {
            passes: passes::table(level).into_iter().filter(|pass| pass.level <= level).collect(),
            level,
            is_exact: false,
            is_extended: false,
        }
    }

    /// Exactly these standard passes, in this order. Those on the floating graph work in any order.
    ///
    /// # Errors
    /// If a name is unknown. An order that cannot work is refused when it is run, as that depends on the input's stage.
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        let table = passes::table(Level::default());
        let passes = names.into_iter().map(|name| find(&table, name).map(|pass| pass.clone().anywhere()));
        Ok(Self {
            passes: passes.collect::<Result<_, _>>()?,
            level: Level::default(),
            is_exact: true,
            is_extended: false,
        })
    }

    /// Leaves out the passes that look only for what any optimizer would have done, for input that has been through
    /// one, as WebAssembly has. What stays is what depends on the processor or on seeing the whole program. It takes
    /// about two thirds of the time. Passes that were [named one by one](Self::of) or [added](Self::with) all stay.
    pub fn for_optimized_input(mut self) -> Self {
        self.passes.retain(|pass| !pass.is_for_raw_input);
        self
    }

    /// The passes, in order. A name may come more than once.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    /// Leaves out every run of a pass. A standard pass that is not in this pipeline is already left out.
    ///
    /// # Errors
    /// If the name is unknown, or the pass is required.
    pub fn skip(mut self, name: &str) -> Result<Self, Error> {
        let known: Vec<Pass> = passes::table(self.level).into_iter().chain(self.passes.iter().cloned()).collect();
        if find(&known, name)?.is_required() {
            return Err(Error::Pipeline(format!("`{name}` cannot be skipped: machine code cannot be made without it")));
        }
        self.passes.retain(|pass| pass.name() != name);
        Ok(self)
    }

    /// Adds `pass` at the first place that follows the first run of each pass that it is [after](Pass::after), and at
    /// which graphs are at a stage that it [takes](Pass::takes).
    ///
    /// # Errors
    /// If it is after an unknown pass, or there is no such place.
    pub fn with(mut self, pass: Pass) -> Result<Self, Error> {
        let known: Vec<Pass> = passes::table(self.level).into_iter().chain(self.passes.iter().cloned()).collect();
        let mut place = 0;
        for &name in &pass.after {
            find(&known, name)?;
            place = place.max(self.passes.iter().position(|other| other.name() == name).map_or(0, |index| index + 1));
        }
        let has_come = |other: &Pass| other.gives.is_some_and(|stage| stage <= *pass.takes.start());
        place = place.max(self.passes.iter().rposition(has_come).map_or(0, |index| index + 1));
        self.passes.insert(place, pass);
        self.is_extended = true;
        self.check(Stage::Floating)?;
        Ok(self)
    }

    /// Checks that the passes can run in this order on a graph that starts at `stage`.
    pub fn check(&self, mut stage: Stage) -> Result<(), Error> {
        let mut cause = "the input is".to_owned();
        for (index, pass) in self.passes.iter().enumerate() {
            let (name, (earlier, later)) = (pass.name(), self.passes.split_at(index));
            let has = |passes: &[Pass], name: &str| passes.iter().any(|other| other.name() == name);
            if let Some(other) = pass.after.iter().find(|other| !has(earlier, other) && has(later, other)) {
                return Err(Error::Pipeline(format!("`{name}` must come after `{other}`")));
            }
            if !pass.takes.contains(&stage) {
                let (wanted, found) = (describe(*pass.takes.start()), describe(stage));
                let giver = passes::table(self.level)
                    .into_iter()
                    .find(|other| other.gives == Some(*pass.takes.start()) && other.gives > Some(stage));
                let advice = giver.map_or(String::new(), |giver| format!("; run `{}` first", giver.name()));
                return Err(Error::Pipeline(format!("`{name}` needs a {wanted} graph, but {cause} {found}{advice}")));
            }
            if let Some(next) = pass.gives {
                (stage, cause) = (next, format!("`{name}` has left it"));
            }
        }
        Ok(())
    }
}

fn find<'a>(passes: &'a [Pass], name: &str) -> Result<&'a Pass, Error> {
    passes.iter().find(|pass| pass.name() == name).ok_or_else(|| {
        let mut names: Vec<&str> = passes.iter().map(Pass::name).collect();
        names.sort_unstable();
        names.dedup();
        Error::Pipeline(format!("there is no pass `{name}`; the passes are {}", names.join(", ")))
    })
}

fn describe(stage: Stage) -> &'static str {
    match stage {
        Stage::Floating => "floating",
        Stage::Scheduled => "scheduled",
        _ => "fixed",
    }
}

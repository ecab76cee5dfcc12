//! The recording as lines of JSON, which `page/recording.js` reads: an overview, then a line for each function, so that
//! the page parses only those that are looked at.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{FuncId, NodeId, Position};

use crate::Explorer;
use crate::function::{self, Function, Origin};
use crate::history::{History, Line};
use crate::row::Row;

pub(crate) fn write(explorer: &Explorer) -> String {
    let functions = function::in_menu_order(explorer);
    let histories = functions.iter().map(|(_, function)| function.history.as_ref()).collect();
    let mut lines = explorer.threads.map(
        histories,
        |history| history.map_or(0, History::row_count),
        |history| history.map_or(String::new(), recording),
    );
    lines.insert(0, overview(explorer, &functions).to_string());
    lines.join("\n")
}

fn overview(explorer: &Explorer, functions: &[(FuncId, &Function)]) -> Value {
    let ranks: HashMap<FuncId, usize> = functions.iter().map(|&(id, _)| id).zip(0..).collect();
    let inlinings = explorer.inlinings.iter().filter_map(|each| {
        let (caller, callee) = (ranks.get(&each.caller)?, ranks.get(&each.callee)?);
        Some(json!({ "step": each.step, "caller": caller, "callee": callee, "at": place(each.position) }))
    });
    let sources = explorer.sources.iter().map(|source| json!({ "path": source.path, "text": source.text }));

    // Local functions may share a name, but an address must name just one.
    let mut namesakes: HashMap<&str, usize> = HashMap::default();
    let mut summaries = Vec::new();
    for (_, function) in functions {
        let count = *namesakes.entry(&function.name).and_modify(|count| *count += 1).or_insert(1);
        let origin = match function.origin(explorer) {
            Origin::User => "user",
            Origin::Library => "library",
            Origin::Generated => "generated",
        };
        summaries.push(json!({
            "name": if count == 1 { function.name.clone() } else { format!("{}#{count}", function.name) },
            "origin": origin,
            "file": function.file,
            "lines": function.lines,
            "steps": function.history.as_ref().map(|history| &history.steps),
        }));
    }
    json!({
        "title": explorer.title,
        "sources": sources.collect::<Value>(),
        "steps": explorer.steps,
        "functions": summaries,
        "inlinings": inlinings.collect::<Value>(),
    })
}

/// This is nearly all of a page, so it has tuples where the overview has names.
fn recording(history: &History) -> String {
    let versions: Vec<Vec<_>> =
        history.versions.iter().map(|runs| runs.iter().map(|run| (run.start, run.len())).collect()).collect();
    serde_json::to_string(&(history.rows(), versions, &history.notes, &history.assembly))
        .expect("only a map with odd keys fails to become JSON")
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let loops: Vec<usize> = self.loops.iter().map(|head| head.index()).collect();
        let Some(node) = &self.node else { return (&self.text, loops).serialize(serializer) };
        let (id, result) = (node.id.index(), node.result.map(NodeId::index));
        let stamp = node.stamp.map(|stamp| stamp.to_string());
        let inputs: Vec<_> = node.inputs.iter().map(|edge| (edge.from.index(), edge.kind as u8)).collect();
        (&self.text, loops, id, result, place(node.position), node.kind, &node.label, stamp, inputs)
            .serialize(serializer)
    }
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.text, self.node.map(NodeId::index), place(self.position)).serialize(serializer)
    }
}

fn place(position: Position) -> Option<(usize, u32, u32)> {
    position.file().map(|file| (file.index(), position.line(), position.column()))
}

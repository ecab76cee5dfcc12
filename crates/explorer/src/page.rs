//! Puts the recording into the page, as the JSON that `page/model.js` describes.

use rayon::prelude::*;
use serde_json::{Value, json};
use shoal_ir_graph::{NodeId, Position};

use crate::history::History;
use crate::row::{EdgeKind, Row};
use crate::{Explorer, drawing};

const TEMPLATE: &str = include_str!("../page/page.html");
const STYLE: &str = include_str!("../page/page.css");
const SCRIPT: &str = concat!(
    include_str!("../page/model.js"),
    include_str!("../page/widgets.js"),
    include_str!("../page/graph.js"),
    include_str!("../page/panes.js"),
    include_str!("../page/main.js"),
);

/// How much layout a page gets, in the units of [`drawing::cost`]: about half a minute of processor time.
const DRAWING_BUDGET: usize = 1_500_000;

pub(crate) fn render(explorer: &Explorer) -> String {
    let histories: Vec<&History> = explorer.functions.values().collect();
    let overview = json!({
        "title": explorer.title,
        "sources": explorer.sources.iter().map(|(path, text)| json!({ "path": path, "text": text })).collect::<Value>(),
        "steps": explorer.steps,
        "functions": histories.iter().map(|history| summary(history, explorer.steps.len())).collect::<Value>(),
    });
    // Each function has an element of its own, so that the page parses only those that are looked at.
    let allowances = share_budget(&histories);
    let functions = histories.par_iter().zip(allowances).map(|(history, is_drawn)| function(history, is_drawn));
    let functions: String =
        functions.enumerate().map(|(rank, data)| embed(&format!("function-{rank}"), &data)).collect();
    // The data goes in last, so that no marker in a user's text is taken for ours.
    TEMPLATE.replacen("/* style */", STYLE, 1).replacen("/* script */", SCRIPT, 1).replacen(
        "<!-- data -->",
        &(embed("overview", &overview) + &functions),
        1,
    )
}

/// Without a `<`, nothing in the JSON can end its element or open a comment.
fn embed(id: &str, data: &Value) -> String {
    format!("<script type=\"application/json\" id=\"{id}\">{}</script>\n", data.to_string().replace('<', "\\u003c"))
}

fn versions<'a>(history: &'a History, rows: &'a [&'a Row]) -> impl IndexedParallelIterator<Item = Vec<&'a Row>> {
    history.versions.par_iter().map(|numbers| numbers.iter().map(|&number| rows[number as usize]).collect())
}

/// Which functions get drawings: the cheapest, for as long as the budget lasts.
fn share_budget(histories: &[&History]) -> Vec<bool> {
    let cost = |history: &&History| versions(history, &history.rows()).filter_map(|rows| drawing::cost(&rows)).sum();
    let mut costs: Vec<(usize, usize)> = histories.iter().map(cost).zip(0..).collect();
    costs.sort_unstable();
    let (mut spent, mut is_drawn) = (0, vec![false; histories.len()]);
    for (cost, rank) in costs {
        spent += cost;
        is_drawn[rank] = spent <= DRAWING_BUDGET;
    }
    is_drawn
}

/// The file of each row of a version that has one.
fn files(history: &History, version: usize) -> Vec<usize> {
    let rows = history.rows();
    let nodes = history.versions[version].iter().filter_map(|&number| rows[number as usize].node.as_ref());
    nodes.filter_map(|node| Some(node.position.file()?.index())).collect()
}

/// What the page needs to list a function. It opens with the most prominent: one that lasts through every step, and
/// ends up with most of the first file's code.
fn summary(history: &History, step_count: usize) -> Value {
    let (first, last) = (files(history, 0), files(history, history.versions.len() - 1));
    let prominence =
        [usize::from(history.steps.len() == step_count), last.iter().filter(|&&file| file == 0).count(), last.len()];
    json!({ "name": history.name, "file": first.iter().chain(&last).min(), "prominence": prominence })
}

fn function(history: &History, is_drawn: bool) -> Value {
    let rows = history.rows();
    let draw = |rows: Vec<&Row>| drawing::cost(&rows).filter(|_| is_drawn).map(|_| drawing::draw(&rows));
    let line = |node: Option<NodeId>, at, text: &str| json!({ "text": text, "id": node.map(NodeId::index), "at": position(at) });
    let notes = history.notes.iter().map(|note| json!([note.step, line(note.node, note.position, &note.text)]));
    json!({
        "rows": rows.iter().copied().map(row).collect::<Value>(),
        "versions": history.versions,
        "drawings": versions(history, &rows).map(draw).collect::<Vec<_>>(),
        "steps": history.steps,
        "notes": notes.collect::<Value>(),
        "assembly": history.assembly.iter().map(|each| line(each.node, each.position, &each.text)).collect::<Value>(),
    })
}

fn row(row: &Row) -> Value {
    let Some(node) = &row.node else { return json!({ "text": row.text, "depth": row.loops.len() }) };
    let inputs = node.inputs.iter().map(|edge| {
        let kind = match edge.kind {
            EdgeKind::Control => "control",
            EdgeKind::Data => "data",
            EdgeKind::Memory => "memory",
            EdgeKind::Anchor => "anchor",
        };
        json!([edge.from.index(), kind, u8::from(edge.is_back)])
    });
    json!({
        "text": row.text,
        "depth": row.loops.len(),
        "id": node.id.index(),
        "result": node.result.map(NodeId::index),
        "kind": node.kind,
        "label": node.label,
        "at": position(node.position),
        "stamp": node.stamp.map(|stamp| stamp.to_string()),
        "inputs": inputs.collect::<Value>(),
    })
}

fn position(position: Position) -> Value {
    json!(position.file().map(|file| [file.index() as u32, position.line(), position.column()]))
}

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

/// How much layout a page gets, in the units of [`drawing::cost`]: some seconds' worth.
const DRAWING_BUDGET: usize = 1_500_000;

pub(crate) fn render(explorer: &Explorer) -> String {
    let histories: Vec<&History> = explorer.functions.values().collect();
    let overview = json!({
        "title": explorer.title,
        "sources": explorer.sources.iter().map(|(path, text)| json!({ "path": path, "text": text })).collect::<Value>(),
        "steps": explorer.steps,
        "functions": histories.iter().map(|history| summary(history)).collect::<Value>(),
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

/// What the page needs to list a function and to choose the one that it opens with.
fn summary(history: &History) -> Value {
    let rows = history.rows();
    let first_position = rows.iter().filter_map(|row| row.node.as_ref()).find(|node| node.position.is_known());
    let file = first_position.and_then(|node| node.position.file()).map(|file| file.index());
    let in_loops = history.versions[0].iter().filter(|&&number| !rows[number as usize].loops.is_empty()).count();
    json!({ "name": history.name, "file": file, "weight": history.versions[0].len() + 4 * in_loops })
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

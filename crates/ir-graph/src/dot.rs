//! Graphs in Graphviz's DOT language.

use std::fmt::Write;

use crate::text::Printer;
use crate::{FuncId, Graph, Module, NodeId, Op, Role, Use};

/// Draws every function of a verified module, each in a cluster, with nodes labelled as in the text form.
///
/// Control edges are bold and red, memory states dashed and blue, guards dotted, and values plain.
pub fn dot(module: &Module) -> String {
    let printer = Printer::new(module).with_node_ids().without_positions();
    let mut text = String::from("digraph module {\n  node [fontname=monospace, shape=box, style=rounded];\n");
    for (func, graph) in module.graphs() {
        _ = writeln!(text, "  subgraph cluster_{} {{", func.index());
        draw_function(&mut text, &printer, func, graph);
        text.push_str("  }\n");
    }
    text + "}\n"
}

fn draw_function(text: &mut String, printer: &Printer<'_>, func: FuncId, graph: &Graph) {
    let lines = printer.lines(func, graph);
    _ = writeln!(text, "    label={};", quote(lines[0].text.trim_end_matches(" {")));
    // A result is drawn as part of its call, and other leaves than parameters and slots as part of their users.
    let id = |node: NodeId| {
        let drawn = if graph.op(node).is_result() { graph.effect_of(node) } else { node };
        format!("f{}n{}", func.index(), drawn.index())
    };
    for param in graph.nodes().filter(|&node| matches!(graph.op(node), Op::Param(_))) {
        _ = writeln!(text, "    {} [label=\"v{}\", shape=ellipse];", id(param), param.index());
    }
    for (node, label) in lines.iter().filter_map(|line| Some((line.node?, line.text.trim()))) {
        let op = graph.op(node);
        let look = if op.is_control() { ", style=filled, fillcolor=lightyellow" } else { "" };
        _ = writeln!(text, "    {} [label={}{look}];", id(node), quote(label));
        for (index, &input) in graph.inputs(node).iter().enumerate() {
            let look = match graph.op(input) {
                Op::Anywhere | Op::Const(_) | Op::FuncAddr(_) | Op::DataAddr(_) => continue,
                from if !from.is_control() => "",
                _ if op.is_control() => " [color=firebrick, style=bold, weight=4]",
                _ if graph.role(Use { user: node, index }) == Role::State => " [color=royalblue, style=dashed]",
                _ => " [style=dotted]",
            };
            _ = writeln!(text, "    {} -> {}{look};", id(input), id(node));
        }
    }
}

/// Graphviz reads both backslash escapes and HTML entities in a label.
fn quote(label: &str) -> String {
    format!("\"{}\"", label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

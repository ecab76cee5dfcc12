//! Puts the style, the script and the data into one file.

use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::deflate::compress_to_vec_zlib;

const TEMPLATE: &str = include_str!("../page/page.html");
const STYLE: &str = include_str!("../page/page.css");
const SCRIPT: &str = concat!(
    include_str!("../page/recording.js"),
    include_str!("../page/program.js"),
    include_str!("../page/snapshot.js"),
    include_str!("../page/view.js"),
    include_str!("../page/explain.js"),
    include_str!("../page/widgets.js"),
    include_str!("../page/list.js"),
    include_str!("../page/panes.js"),
    include_str!("../page/layout.js"),
    include_str!("../page/neighbourhood.js"),
    include_str!("../page/shapes.js"),
    include_str!("../page/camera.js"),
    include_str!("../page/graph.js"),
    include_str!("../page/search.js"),
    include_str!("../page/main.js"),
);

/// Up to this many bytes, the data stays text that other tools can search.
const LARGEST_PLAIN: usize = 1 << 20;
/// Of 10. Higher levels save up to a fifth, and take over twice as long.
const COMPRESSION_LEVEL: u8 = 2;

pub(crate) fn render(data: &str) -> String {
    // Without a `<`, nothing in the data can end its element or open a comment.
    let (format, content) = if data.len() <= LARGEST_PLAIN {
        ("jsonl", data.replace('<', "\\u003c"))
    } else {
        ("zlib", BASE64_STANDARD.encode(compress_to_vec_zlib(data.as_bytes(), COMPRESSION_LEVEL)))
    };
    let element = format!("<script type=\"application/{format}\" id=\"data\">{content}</script>");
    // The data goes in last, so that no marker in a user's text is taken for ours.
    TEMPLATE.replacen("/* style */", STYLE, 1).replacen("/* script */", SCRIPT, 1).replacen(
        "<!-- data -->",
        &element,
        1,
    )
}

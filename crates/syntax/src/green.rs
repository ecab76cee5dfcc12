//! The tree as rowan has it, with the white space and comments as tokens.

use rowan::{GreenNode, GreenNodeBuilder};

use crate::{Element, Node, SyntaxKind, lexer};

pub(crate) fn of(root: Node<'_>, text: &str) -> GreenNode {
    let mut writer = Writer { text, written: 0, green: GreenNodeBuilder::new() };
    writer.green.start_node(root.kind().to_raw());
    let mut open = vec![(root, root.children())];
    while let Some((node, children)) = open.last_mut() {
        let Some(child) = children.next() else {
            writer.trivia(node.range().end().into());
            writer.green.finish_node();
            open.pop();
            continue;
        };
        writer.trivia(child.range().start().into());
        match child {
            Element::Node(inner) => {
                writer.green.start_node(inner.kind().to_raw());
                open.push((inner, inner.children()));
            }
            Element::Token(token) => writer.token(token.kind(), token.range().end().into()),
        }
    }
    writer.green.finish()
}

struct Writer<'a> {
    text: &'a str,
    written: usize,
    green: GreenNodeBuilder<'static>,
}

impl Writer<'_> {
    fn trivia(&mut self, until: usize) {
        while self.written < until {
            let (kind, end) = lexer::trivia(self.text, self.written).unwrap_or((SyntaxKind::Unknown, until));
            self.token(kind, end);
        }
    }

    fn token(&mut self, kind: SyntaxKind, end: usize) {
        self.green.token(kind.to_raw(), &self.text[self.written..end]);
        self.written = end;
    }
}

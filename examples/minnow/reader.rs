//! Text to forms.

/// The compiler recurses on forms, so they may nest only this deeply.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Place {
    pub(crate) fn error(self, message: &str) -> String {
        format!("{}:{}: {message}", self.line, self.column)
    }
}

pub(crate) enum Form<'a> {
    Atom(Place, &'a str),
    List(Place, Vec<Form<'a>>),
}

impl Form<'_> {
    pub(crate) fn place(&self) -> Place {
        let (Form::Atom(place, _) | Form::List(place, _)) = self;
        *place
    }

    pub(crate) fn mentions(&self, name: &str) -> bool {
        match self {
            Form::Atom(_, word) => *word == name,
            Form::List(_, items) => items.iter().any(|item| item.mentions(name)),
        }
    }
}

/// Whether a list is still open, so that a REPL should read another line.
pub(crate) fn is_unfinished(text: &str) -> bool {
    let count = |wanted| tokens(text).filter(|&(_, token)| token == wanted).count();
    count("(") > count(")")
}

pub(crate) fn read(text: &str) -> Result<Vec<Form<'_>>, String> {
    // Each open list, with the forms that came before it.
    let (mut open, mut forms) = (Vec::new(), Vec::new());
    for (place, token) in tokens(text) {
        match token {
            "(" if open.len() == MAX_DEPTH => return Err(place.error("lists nest too deeply")),
            "(" => open.push((place, std::mem::take(&mut forms))),
            ")" => {
                let (start, before) = open.pop().ok_or_else(|| place.error("this closes no list"))?;
                let items = std::mem::replace(&mut forms, before);
                forms.push(Form::List(start, items));
            }
            _ => forms.push(Form::Atom(place, token)),
        }
    }
    open.pop().map_or(Ok(forms), |(start, _)| Err(start.error("this list is never closed")))
}

fn tokens(text: &str) -> impl Iterator<Item = (Place, &str)> {
    text.trim_start_matches('\u{feff}').lines().zip(1..).flat_map(|(text, line)| {
        let code = text.split(';').next().unwrap_or_default();
        let mut rest = code;
        std::iter::from_fn(move || {
            rest = rest.trim_start();
            let column = (code.len() - rest.len()) as u32 + 1;
            let end = rest.find(|c: char| c == '(' || c == ')' || c.is_whitespace()).unwrap_or(rest.len());
            let token;
            (token, rest) = rest.split_at_checked(end.max(1))?;
            Some((Place { line, column }, token))
        })
    })
}

//! Structs: collecting their names and members ahead of the walk, their bodies, and `new`.

use shoal_source::Diagnostic;
use shoal_syntax::{SyntaxKind, SyntaxTree, TextRange, Token, ast};

use super::declarations::is_extern;
use super::names::Namespace;
use super::{Resolver, present};
use crate::Shape;
use crate::program::rank;
use crate::tree::*;

impl Resolver<'_> {
    pub(super) fn collect_structs(&mut self, tree: &SyntaxTree) {
        let mut enclosing: Vec<(StructId, TextRange)> = Vec::new();
        for declaration in tree.structs() {
            let range = declaration.node().range();
            while enclosing.pop_if(|(_, outer)| !outer.contains_range(range)).is_some() {}
            let parent = enclosing.last().map_or(Namespace::Module(self.module), |&(id, _)| Namespace::Struct(id));
            let id = self.collect_struct(parent, present(declaration.name()));
            for statement in present(declaration.body()).statements() {
                let ast::Stmt::Declaration(fields) = statement else { continue };
                fields.declarators().for_each(|field| self.collect_field(id, fields, field));
            }
            enclosing.push((id, range));
        }
    }

    fn collect_struct(&mut self, parent: Namespace, name: Token<'_>) -> StructId {
        let span = self.span(name.range());
        let id = self.new_struct(self.qualified(parent, name.text()));
        self.program.structs[id].span = Some(span);
        self.struct_at.insert(span, id);
        let symbol = self.intern(name.text());
        let first = *self.structs.entry((parent, symbol)).or_insert(id);
        if let Some(first) = self.program[first].span.filter(|_| first != id) {
            let error =
                Diagnostic::error("redefined-name", span, format!("struct `{}` is declared twice", name.text()));
            self.diagnostics.push(error.with_label(first, "first declared here"));
        }
        id
    }

    pub(super) fn new_struct(&mut self, name: String) -> StructId {
        let empty = Struct { name, span: None, fields: vec![], statics: vec![], function: None, is_immutable: true };
        self.program.structs.alloc(empty)
    }

    fn collect_field(&mut self, owner: StructId, declaration: ast::Declaration<'_>, field: ast::Declarator<'_>) {
        let (kind, is_required) = field_kind(declaration, field);
        let id = self.declare_ahead(present(field.name()));
        let variable = &mut self.program.variables[id];
        variable.field = Some((owner, kind));
        variable.is_final = !kind.is_instance();
        variable.is_required = is_required;
        if *self.program.members.entry((owner, variable.name)).or_insert(id) == id {
            let owner = &mut self.program.structs[owner];
            if kind.is_instance() { owner.fields.push(id) } else { owner.statics.push(id) }
        }
    }

    /// Takes back a field that was collected from `a ? b;`, now that `a` has proved to be a variable.
    pub(super) fn retract_field(&mut self, name: Token<'_>) {
        let Some(id) = self.declared_ahead.remove(&self.span(name.range())) else { return };
        let Some((owner, _)) = self.program.variables[id].field.take() else { return };
        let key = (owner, self.program[id].name);
        if self.program.members.get(&key) != Some(&id) {
            return;
        }
        self.program.members.remove(&key);
        self.program.structs[owner].fields.retain(|&field| field != id);
        self.program.structs[owner].statics.retain(|&field| field != id);
        if self.program[id].is_assigned {
            let message = "this conditional was taken for a field by an earlier `new`; write it with `if`";
            self.error("syntax", name.range(), message);
            self.has_broken_file = true;
        }
    }

    pub(super) fn struct_statement(&mut self, declaration: ast::StructStmt<'_>) -> Stmt {
        let id = self.struct_at[&self.span(present(declaration.name()).range())];
        self.program.structs[id].function = Some(self.context.function);
        let block = present(declaration.body());
        let scope = self.scopes.open();
        let body = self.statements(|| block.statements());
        // Methods come last, so that they see every member.
        for statement in block.statements() {
            let ast::Stmt::Declaration(fields) = statement else { continue };
            for field in fields.declarators().filter(|_| fields.is_val()) {
                let Some(ast::Expr::Function(literal)) = field.initializer() else { continue };
                let method = self.declared_ahead[&self.span(present(field.name()).range())];
                let function = self.function(literal, Some(method));
                self.initialize(method, function);
            }
        }
        self.scopes.close(scope);
        Stmt::Struct { id, body }
    }

    pub(super) fn allocation(&mut self, new: ast::NewExpr<'_>) -> ExprId {
        let (ty, range) = (present(new.ty()), new.node().range());
        if let ast::Type::Named(named) = ty
            && named.primitive().is_none()
        {
            return self.named_allocation(new, named);
        }
        let Some(length) = new.length() else {
            self.error("type-mismatch", range, "`new` makes a struct, or an array with its length in brackets");
            return self.add(Expr::Error, range);
        };
        let array = Expr::NewArray { element: self.element_type(ty), length: self.expression(length) };
        self.add(array, range)
    }

    /// `new a.b.c`, where some of the names may be fields of the new object.
    fn named_allocation(&mut self, new: ast::NewExpr<'_>, named: ast::NamedType<'_>) -> ExprId {
        let range = new.node().range();
        let path: Vec<Token<'_>> = named.path().collect();
        let found = self.struct_prefix(&path);
        if new.length().is_some() && found.is_none_or(|(_, used)| used == path.len()) {
            self.element_type(ast::Type::Named(named));
            return self.add(Expr::Error, range);
        }
        let Some((of, used)) = found.filter(|&(_, used)| used == path.len() || new.block().is_none()) else {
            self.undefined_type(&path);
            return self.add(Expr::Error, range);
        };
        let (fields, body) = new.block().map(|block| self.constructor(of, block)).unwrap_or_default();
        let own_range =
            if used == path.len() { range } else { TextRange::new(range.start(), path[used - 1].range().end()) };
        let mut object = self.add(Expr::New { of, fields, body }, own_range);
        if path.len() > shoal_syntax::MAX_DEPTH {
            self.error("limit", range, format!("this nests more than {} levels deep", shoal_syntax::MAX_DEPTH));
            return self.add(Expr::Error, range);
        }
        for field in &path[used..] {
            let name = self.intern(field.text());
            object = self.add(Expr::Field { object, name }, own_range.cover(field.range()));
        }
        let Some(index) = new.length() else { return object };
        let index = self.expression(index);
        self.add(Expr::Index { array: object, index }, range)
    }

    fn constructor(&mut self, of: StructId, block: ast::Block<'_>) -> (Box<[VariableId]>, Box<[StmtId]>) {
        let span = self.span(block.node().range());
        let outer = self.scopes.open();
        let mut stand_ins = Vec::new();
        for field in self.program[of].fields.clone() {
            let stand_in = self.new_variable(self.program[field].name, span, Typing::LikeField);
            self.program.variables[stand_in].is_required = self.program[field].is_required;
            self.program.variables[stand_in].hidden =
                self.scopes.declared(self.program[field].name).filter(|_| self.program[field].initializer.is_none());
            self.declare(stand_in);
            stand_ins.push(stand_in);
            // Until its declaration is reached, this mark says only that a constructor relies on the field.
            self.program.variables[field].is_assigned |= self.program[field].function.is_none();
        }
        let body = self.statements(|| block.statements());
        self.scopes.close(outer);
        (stand_ins.into(), body)
    }

    /// A method needs `self` if it calls, by bare name, one that does.
    pub(super) fn spread_need_for_self(&mut self) {
        let mut callers = vec![Vec::new(); self.program.functions.len()];
        for &(caller, method) in &self.bare_method_calls {
            if let Some(&Expr::Function(callee)) =
                self.program[method].initializer.map(|literal| &self.program[literal])
            {
                callers[rank(callee)].push(caller);
            }
        }
        let functions = &mut self.program.functions;
        let mut needy: Vec<FunctionId> = functions.iter().filter(|f| f.1.needs_self).map(|f| f.0).collect();
        while let Some(callee) = needy.pop() {
            let callers = callers[rank(callee)].iter();
            needy.extend(callers.filter(|&&caller| !std::mem::replace(&mut functions[caller].needs_self, true)));
        }
    }

    /// Starts with every struct immutable, and takes that back from each that leads to something assignable.
    pub(super) fn find_immutable_structs(&mut self) {
        let mut holders = vec![Vec::new(); self.program.structs.len()];
        let mut mutable = Vec::new();
        for (id, declared) in self.program.structs.iter() {
            for &field in &declared.fields {
                let (Some((_, FieldKind::Final)), Typing::Written(ty)) =
                    (self.program[field].field, self.program[field].typing)
                else {
                    mutable.push(id);
                    break;
                };
                match self.program.types().shape(ty) {
                    Shape::Struct(held) => holders[rank(held)].push(id),
                    Shape::Array(_) if !ty.is_read_only() => mutable.push(id),
                    _ => {}
                }
            }
        }
        while let Some(id) = mutable.pop() {
            self.program.structs[id].is_immutable = false;
            mutable.append(&mut holders[rank(id)]);
        }
    }
}

/// A field's kind, and whether every `new` must set it.
fn field_kind(declaration: ast::Declaration<'_>, field: ast::Declarator<'_>) -> (FieldKind, bool) {
    let initializer = field.initializer();
    let is_null = |value| match value {
        ast::Expr::Literal(literal) => literal.token().kind() == SyntaxKind::Null,
        _ => false,
    };
    let kind = match declaration.ty() {
        None if !declaration.is_val() => FieldKind::Assignable,
        None if matches!(initializer, Some(ast::Expr::Function(_))) => FieldKind::Method,
        None => FieldKind::Static,
        Some(_) if is_extern(declaration, field) => FieldKind::Static,
        Some(ast::Type::Named(named)) if named.primitive().is_some() => FieldKind::Assignable,
        Some(ast::Type::Nullable(_)) if initializer.is_none_or(is_null) => FieldKind::Assignable,
        Some(_) if field.has_bang() => {
            let is_nullable = matches!(declaration.ty(), Some(ast::Type::Nullable(_)));
            return (FieldKind::Assignable, initializer.is_none() && !is_nullable);
        }
        Some(_) if initializer.is_none() => return (FieldKind::Final, true),
        Some(_) => FieldKind::Static,
    };
    (kind, false)
}

//! What all the functions of a module share. A symbol is declared when it is first used, and defined later.

mod externs;

use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{
    AliasClass, Allowance, BuildError, Builder, Data, DataId, FuncId, Intrinsic, Linkage, Module, Position, Signature,
    Symbol, Type as Machine, Value,
};
use shoal_sema::tree::{Expr, ExprId, FunctionId, StructId, TextId, VariableId};
use shoal_sema::{Constant, Number, Program, Shape, Type};
use shoal_source::{FileId, Sources, Span};

use crate::ahead::Ready;
use crate::body::{Body, Local};
use crate::callbacks::{self, Callbacks};
use crate::layout::{self, Aliasing, Layouts};
use crate::source_types::SourceTypes;

/// With this many, graphs [rest](Module::rests_graphs). A few huge ones would lose more time than they save room.
const MANY_FUNCTIONS: usize = 1000;

/// A function of the module that has a body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Definition {
    Function(FunctionId),
    /// Gives the value of a [`Constant::Computed`].
    Computation(VariableId),
    /// Lets an extern be called as a Simple function is: with a wide result, and no regard for `...`.
    Wrapper(VariableId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Object {
    Text(TextId),
    Table(ExprId),
    State(StructId),
}

pub(crate) struct Unit<'a> {
    pub(crate) program: &'a Program,
    pub(crate) layouts: Layouts,
    pub(crate) allowance: Allowance,
    pub(crate) callbacks: Callbacks,
    /// It has these if it describes its variables to debuggers.
    pub(crate) source_types: Option<SourceTypes>,
    /// Whether an extern can give the program a function that returns a `float`.
    pub(crate) has_marked_functions: bool,
    /// Whether C may get hold of references or functions, or hand the program some. If not, the heap can be private.
    pub(crate) shares_references: bool,
    pub(crate) intrinsics: HashMap<Intrinsic, FuncId>,
    /// The bodies that were built ahead, until they are wanted.
    pub(crate) ready: HashMap<FunctionId, Box<Ready>>,
    /// The structs whose bodies run in each function.
    pub(crate) structs_in: HashMap<FunctionId, Vec<StructId>>,
    sources: &'a Sources,
    files: Vec<Option<shoal_ir_graph::FileId>>,
    functions: HashMap<Definition, FuncId>,
    /// Those that have been given a body, or will be.
    wanted: HashSet<FuncId>,
    objects: HashMap<Object, DataId>,
    /// The imports and exports: an extern binds whichever has its name.
    globals: HashMap<String, Symbol>,
    exported: HashSet<&'a str>,
    has_imports: bool,
    classes: HashMap<Aliasing, AliasClass>,
    undefined_functions: Vec<(Definition, FuncId)>,
    unlinked_tables: Vec<(ExprId, DataId)>,
}

impl<'a> Unit<'a> {
    pub(crate) fn new(program: &'a Program, sources: &'a Sources, describes: bool) -> Self {
        let mut structs_in: HashMap<_, Vec<_>> = HashMap::default();
        for (id, function) in program.structs().filter_map(|(id, declared)| Some((id, declared.function?))) {
            structs_in.entry(function).or_default().push(id);
        }
        let gives_f32_function = |variable| match program.types().shape(program.variable_type(variable)) {
            Shape::Function(_, result) => callbacks::returns_f32(program, result),
            _ => false,
        };
        Self {
            program,
            allowance: Allowance::default(),
            callbacks: Callbacks::default(),
            source_types: describes.then(SourceTypes::default),
            has_marked_functions: program.externs().any(gives_f32_function),
            shares_references: false,
            intrinsics: HashMap::default(),
            layouts: Layouts::new(program),
            ready: HashMap::default(),
            structs_in,
            sources,
            files: vec![None; sources.files().len()],
            functions: HashMap::default(),
            wanted: HashSet::default(),
            objects: HashMap::default(),
            globals: HashMap::default(),
            exported: HashSet::default(),
            has_imports: false,
            classes: HashMap::default(),
            undefined_functions: Vec::new(),
            unlinked_tables: Vec::new(),
        }
    }

    /// Defines all that has been declared, and all that this in turn uses.
    pub(crate) fn define_all(&mut self, module: &mut Module) -> Result<(), BuildError> {
        let mut locals = vec![Local::Absent; self.program.variable_count()];
        loop {
            if let Some((table, data)) = self.unlinked_tables.pop() {
                self.link_table(module, table, data);
            } else if let Some((definition, id)) = self.undefined_functions.pop() {
                match self.take_ready(definition) {
                    Some(ready) => {
                        ready
                            .callees
                            .iter()
                            .for_each(|&callee| _ = self.function(module, Definition::Function(callee)));
                        module.define(id, ready.graph);
                    }
                    None => Body::in_turn(self, &mut locals, module, id).define(definition)?,
                }
            } else {
                return Ok(());
            }
        }
    }

    /// One that the allowance does not admit is built again, for the sake of the error.
    fn take_ready(&mut self, definition: Definition) -> Option<Box<Ready>> {
        let Definition::Function(function) = definition else { return None };
        self.ready.remove(&function).filter(|ready| self.allowance.admit(&ready.graph))
    }

    /// Declares all that most bodies need, whether or not one does.
    pub(crate) fn declare_ahead(&mut self, module: &mut Module) {
        let program = self.program;
        for (id, function) in program.functions() {
            self.declared(module, Definition::Function(id));
            if !program.is_built_in(function.span) {
                self.add_file(module, function.span.file());
            }
        }
        program.texts().for_each(|text| _ = self.object(module, Object::Text(text)));
        Aliasing::of_objects(program).for_each(|aliasing| _ = self.class(aliasing));
    }

    pub(crate) fn known_function(&self, function: FunctionId) -> Option<FuncId> {
        self.functions.get(&Definition::Function(function)).copied()
    }

    pub(crate) fn known_text(&self, text: TextId) -> Option<DataId> {
        self.objects.get(&Object::Text(text)).copied()
    }

    pub(crate) fn known_class(&self, aliasing: Aliasing) -> Option<AliasClass> {
        self.classes.get(&aliasing).copied()
    }

    /// Whether anything so far refers to C, and so may leave output in its buffers.
    pub(crate) fn has_imports(&self) -> bool {
        self.has_imports
    }

    /// Unless its file has yet to be [added](Self::add_file).
    pub(crate) fn position(&self, span: Span) -> Option<Position> {
        let (file, at) = (self.files[span.file().index()]?, self.sources[span.file()].line_column(span.start()));
        Some(Position::new(file, at.line, at.column))
    }

    pub(crate) fn add_file(&mut self, module: &mut Module, file: FileId) {
        self.files[file.index()].get_or_insert_with(|| module.add_file(self.sources[file].path().to_string_lossy()));
    }

    pub(crate) fn class(&mut self, aliasing: Aliasing) -> AliasClass {
        let next = AliasClass::new(self.classes.len() as u32 + 1);
        *self.classes.entry(aliasing).or_insert(next)
    }

    pub(crate) fn name(&self, variable: VariableId) -> &'a str {
        &self.program[self.program[variable].name]
    }

    /// The function, which will be given its body.
    pub(crate) fn function(&mut self, module: &mut Module, definition: Definition) -> FuncId {
        let id = self.declared(module, definition);
        if self.wanted.insert(id) {
            self.undefined_functions.push((definition, id));
        }
        id
    }

    fn declared(&mut self, module: &mut Module, definition: Definition) -> FuncId {
        match self.functions.get(&definition) {
            Some(&id) => id,
            None => self.declare(module, definition, self.label(definition), Linkage::Local),
        }
    }

    pub(crate) fn export(&mut self, module: &mut Module, variable: VariableId, function: FunctionId) {
        let id = self.declare(module, Definition::Function(function), self.name(variable).to_owned(), Linkage::Export);
        self.function(module, Definition::Function(function));
        self.globals.insert(self.name(variable).to_owned(), Symbol::Function(id));
        self.exported.insert(self.name(variable));
        self.shares_references = true;
    }

    /// Declares a way into the program, with the signature of C's `main`.
    pub(crate) fn entry_point(&mut self, module: &mut Module, name: &'static str) -> FuncId {
        let id =
            module.declare(name, Signature::new([Machine::I32, Machine::Ptr], Some(Machine::I32)), Linkage::Export);
        module.set_source_name(id, None);
        self.globals.insert(name.to_owned(), Symbol::Function(id));
        id
    }

    fn label(&self, definition: Definition) -> String {
        match definition {
            Definition::Function(id) if id == self.program.script() => "script".to_owned(),
            Definition::Function(id) => match (&self.program[id].name, self.program[id].span) {
                (Some(name), _) if name == crate::MAIN => "script.main".to_owned(),
                (Some(name), _) => name.clone(),
                (None, span) => format!("function.{}", self.sources[span.file()].line_column(span.start()).line),
            },
            Definition::Computation(variable) => format!("{}.value", self.name(variable)),
            Definition::Wrapper(variable) => format!("{}.wrapper", self.name(variable)),
        }
    }

    fn declare(&mut self, module: &mut Module, definition: Definition, name: String, linkage: Linkage) -> FuncId {
        let program = self.program;
        let signature = match definition {
            Definition::Function(id) => signature(
                program[id].parameters.iter().map(|&each| program.variable_type(each)),
                program.result_type(id),
            ),
            Definition::Computation(variable) => signature([], program.variable_type(variable)),
            Definition::Wrapper(variable) => {
                let (parameters, result) = self.function_type(program.variable_type(variable));
                signature(parameters.iter().copied(), result)
            }
        };
        let id = module.declare(name, signature, linkage);
        match definition {
            Definition::Function(function) if program[function].name.as_deref() == Some(crate::MAIN) => {
                module.set_source_name(id, Some(crate::MAIN))
            }
            Definition::Wrapper(_) => module.set_source_name(id, None),
            _ => {}
        }
        self.functions.insert(definition, id);
        if self.functions.len() == MANY_FUNCTIONS {
            module.set_rests_graphs(true);
        }
        id
    }

    pub(crate) fn function_type(&self, ty: Type) -> (&'a [Type], Type) {
        match self.program.types().shape(ty) {
            Shape::Function(parameters, result) => (self.program.types().parameters(parameters), result),
            _ => (&[], Type::INT),
        }
    }

    /// What a constant reference points to. Other constants, and `null`, point to nothing.
    pub(crate) fn symbol(&mut self, module: &mut Module, constant: Constant) -> Option<Symbol> {
        Some(match constant {
            Constant::Text(text) => Symbol::Data(self.object(module, Object::Text(text))),
            Constant::Array(table) => Symbol::Data(self.object(module, Object::Table(table))),
            Constant::Function(function) => {
                let function = self.function(module, Definition::Function(function));
                self.callbacks.note_value(function, None);
                Symbol::Function(function)
            }
            Constant::Extern(variable) => self.extern_as_value(module, variable),
            _ => return None,
        })
    }

    pub(crate) fn state(&mut self, module: &mut Module, id: StructId) -> DataId {
        self.object(module, Object::State(id))
    }

    fn object(&mut self, module: &mut Module, object: Object) -> DataId {
        if let Some(&id) = self.objects.get(&object) {
            return id;
        }
        let number = self.objects.len();
        let id = module.add_data(match object {
            Object::Text(text) => {
                let text = &self.program[text];
                // The zero is not part of the string. It is there for C, which is often handed a literal's address.
                Data::new(format!("text.{number}"), [&(text.len() as u32).to_le_bytes(), text, &[0]].concat())
            }
            Object::Table(table) => Data::new(format!("table.{number}"), self.table_bytes(table)),
            Object::State(id) => Data::zeroed(self.program[id].name.clone(), self.layouts.size(id).into()),
        });
        if let Object::Table(table) = object {
            self.unlinked_tables.push((table, id));
        }
        self.objects.insert(object, id);
        id
    }

    fn table(&self, table: ExprId) -> (Type, &'a [ExprId]) {
        let elements = if let Expr::Array(elements) = &self.program[table] { &elements[..] } else { &[] };
        (layout::element_of(self.program, self.program.type_of(table)), elements)
    }

    /// A constant array, with zeros in the places of addresses.
    fn table_bytes(&self, table: ExprId) -> Vec<u8> {
        let (ty, elements) = self.table(table);
        let mut bytes = (elements.len() as u64).to_le_bytes()[..layout::array_header(ty) as usize].to_vec();
        for &element in elements {
            let value = ty.number().zip(self.program.element(element)).map(|(to, value)| value.converted(to));
            let bits = match value {
                Some(Constant::Int(value)) => value as u64,
                Some(Constant::Float(value)) if ty.number() == Some(Number::F32) => (value as f32).to_bits().into(),
                Some(Constant::Float(value)) => value.to_bits(),
                _ => 0,
            };
            bytes.extend(&bits.to_le_bytes()[..layout::size_of(ty) as usize]);
        }
        bytes
    }

    fn link_table(&mut self, module: &mut Module, table: ExprId, data: DataId) {
        let (ty, elements) = self.table(table);
        for (&element, offset) in elements.iter().zip((8..).step_by(8)).take_while(|_| ty.is_reference()) {
            if let Some(symbol) = self.program.element(element).and_then(|value| self.symbol(module, value)) {
                module.data_mut(data).add_address(offset, symbol);
            }
        }
    }
}

/// How a Simple function is called. Its result is always wide.
pub(crate) fn signature(parameters: impl IntoIterator<Item = Type>, result: Type) -> Signature {
    let parameters: Vec<Machine> = parameters.into_iter().map(layout::as_parameter).collect();
    Signature::new(parameters, Some(layout::in_register(result)))
}

pub(crate) fn address_of(b: &mut Builder<'_>, symbol: Symbol) -> Value {
    match symbol {
        Symbol::Function(function) => b.function_address(function),
        Symbol::Data(data) => b.data_address(data),
        _ => unreachable!("a unit makes only functions and data"),
    }
}

//! C structs by value, under the System V convention.
//!
//! A struct travels as the words that the convention splits it into, which are plain parameters and results. So the
//! text form, the interpreter and the passes need know nothing of it, and one that is inlined away costs nothing.

use shoal_ir_graph::{Address, AliasClass, BinaryOp, Builder, Extension, FuncId, Signature, Type, UnaryOp, Value};

const GENERAL_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;
/// A larger struct is never in registers.
const SMALL_BYTES: u32 = 16;

/// The type of a C parameter or result. Packed structs, `long double` and vectors have none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CType {
    size: u32,
    align: u32,
    /// Of the first [`SMALL_BYTES`], those that belong to an integer or an address, a bit for each.
    integer_bytes: u32,
    scalar: Option<(Type, Option<Extension>)>,
}

impl CType {
    /// A number or an address.
    ///
    /// # Panics
    /// If `ty` is a vector. A [`Signature`] passes those by itself.
    pub fn scalar(ty: Type) -> Self {
        assert!(!ty.is_vector(), "a vector is no scalar");
        let integer_bytes = if ty.is_float() { 0 } else { (1 << ty.bytes()) - 1 };
        Self { size: ty.bytes(), align: ty.bytes(), integer_bytes, scalar: Some((ty, None)) }
    }

    /// A `char`, `short` or `bool`, which as an argument is extended.
    pub fn extended(ty: Type, extension: Extension) -> Self {
        Self { scalar: Some((ty, Some(extension))), ..Self::scalar(ty) }
    }

    /// A struct of these fields, laid out as C does.
    pub fn structure(fields: &[CType]) -> Self {
        Self::aggregate(fields.iter().zip(Self::offsets(fields)))
    }

    /// A union of these members.
    pub fn union(members: &[CType]) -> Self {
        Self::aggregate(members.iter().map(|member| (member, 0)))
    }

    /// An array, as a field has it.
    pub fn array(element: &CType, count: u32) -> Self {
        let start =
            Self::aggregate((0..count.min(SMALL_BYTES)).map(|index| (element, index.saturating_mul(element.size))));
        Self { size: element.size.saturating_mul(count), align: element.align, ..start }
    }

    /// Where [`Self::structure`] puts each of these fields.
    pub fn offsets(fields: &[CType]) -> impl Iterator<Item = u32> {
        fields.iter().scan(0u32, |end, field| {
            let offset = round_up(*end, field.align);
            *end = offset.saturating_add(field.size);
            Some(offset)
        })
    }

    /// C's `sizeof`.
    pub fn size(&self) -> u32 {
        self.size
    }

    fn aggregate<'a>(parts: impl Iterator<Item = (&'a CType, u32)>) -> Self {
        let mut whole = Self { size: 0, align: 1, integer_bytes: 0, scalar: None };
        for (part, offset) in parts {
            whole.size = whole.size.max(offset.saturating_add(part.size));
            whole.align = whole.align.max(part.align);
            whole.integer_bytes |= part.integer_bytes << offset.min(SMALL_BYTES) & ((1 << SMALL_BYTES) - 1);
        }
        Self { size: round_up(whole.size, whole.align), ..whole }
    }

    /// The type of each of its words in registers: a float, if the word holds only floats.
    fn words(&self) -> Vec<Type> {
        let word = |start: u32| match self.size - start {
            _ if self.size > SMALL_BYTES || self.integer_bytes >> start & 0xff != 0 => Type::I64,
            4 => Type::F32,
            _ => Type::F64,
        };
        self.scalar.map_or_else(|| (0..self.size).step_by(8).map(word).collect(), |(ty, _)| vec![ty])
    }

    fn is_large(&self) -> bool {
        self.size > SMALL_BYTES
    }
}

fn round_up(bytes: u32, align: u32) -> u32 {
    bytes.saturating_add(align - 1) & !(align - 1)
}

/// A C function's type, for calling one or defining one. A struct is given and taken as the address of its bytes.
///
/// ```
/// use shoal_codegen_x86::{CFunction, CType};
/// use shoal_ir_graph::{Address, AliasClass, Builder, Linkage, Module, Signature, Type};
///
/// // div_t div(int, int)
/// let int = CType::scalar(Type::I32);
/// let div = CFunction::new(&[int.clone(), int.clone()], Some(CType::structure(&[int.clone(), int])));
/// let mut module = Module::new();
/// let callee = module.declare("div", div.signature().clone(), Linkage::Import);
/// let id = module.declare("remainder", Signature::new([Type::I32; 2], Some(Type::I32)), Linkage::Export);
/// let mut b = Builder::new(&mut module, id);
/// let arguments = [b.param(0), b.param(1)];
/// let both = div.call(&mut b, callee, &arguments).unwrap();
/// let remainder = b.load(Type::I32, Address::new(both, AliasClass::ANY).offset(4));
/// b.ret(Some(remainder));
/// b.finish()?;
/// # Ok::<(), shoal_ir_graph::BuildError>(())
/// ```
#[derive(Clone, Debug)]
pub struct CFunction {
    /// Each with the index of its first word among the signature's parameters.
    params: Vec<(CType, usize)>,
    result: Option<CType>,
    signature: Signature,
}

impl CFunction {
    /// The function with these parameters and this result.
    pub fn new(params: &[CType], result: Option<CType>) -> Self {
        // The caller has room for a large result, and passes its address.
        let has_room = result.as_ref().is_some_and(CType::is_large);
        let mut types = vec![Type::Ptr; has_room.into()];
        let count = |words: &[Type]| {
            let floats = words.iter().filter(|ty| ty.is_float()).count();
            (words.len() - floats, floats)
        };
        let mut places: Vec<Option<usize>> = Vec::new();
        for param in params {
            let (general, floats) = count(&[&types[..], &param.words()].concat());
            let fits = !param.is_large() && general <= GENERAL_REGISTERS && floats <= FLOAT_REGISTERS;
            places.push(fits.then_some(types.len()));
            types.extend(if fits { param.words() } else { Vec::new() });
        }
        // With the general registers used up, further integers go on the stack, in order.
        if places.contains(&None) {
            types.extend(vec![Type::I64; GENERAL_REGISTERS - count(&types).0]);
        }
        let mut placed = Vec::new();
        for (param, place) in params.iter().zip(places) {
            placed.push((param.clone(), place.unwrap_or(types.len())));
            match (place, param.scalar) {
                (Some(_), _) => {}
                (None, Some((ty, _))) => types.push(ty),
                (None, None) => types.extend(vec![Type::I64; param.words().len()]),
            }
        }
        let results = if has_room { vec![Type::Ptr] } else { result.as_ref().map_or(Vec::new(), CType::words) };
        let mut signature = Signature::with_results(types, results);
        for (param, index) in &placed {
            if let Some((_, Some(extension))) = param.scalar {
                signature = signature.extended(*index, extension);
            }
        }
        Self { params: placed, result, signature }
    }

    /// The signature to declare the function with.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Calls `callee`. A struct that it gives is in a new stack slot.
    #[track_caller]
    pub fn call(&self, b: &mut Builder<'_>, callee: FuncId, arguments: &[Value]) -> Option<Value> {
        let words = self.split_arguments(b, arguments);
        let results = b.call_many(callee, &words);
        self.join_result(b, &words, &results)
    }

    /// The same, for the function at an address.
    #[track_caller]
    pub fn call_indirect(&self, b: &mut Builder<'_>, callee: Value, arguments: &[Value]) -> Option<Value> {
        let words = self.split_arguments(b, arguments);
        let results = b.call_indirect_many(callee, &self.signature, &words);
        self.join_result(b, &words, &results)
    }

    /// In the body of such a function: its parameters. Each struct is copied to a stack slot, so ask once, on entry.
    #[track_caller]
    pub fn params(&self, b: &mut Builder<'_>) -> Vec<Value> {
        let mut values = Vec::new();
        for (param, first) in &self.params {
            let words: Vec<Value> = (0..param.words().len()).map(|index| b.param(first + index)).collect();
            values.push(if param.scalar.is_some() { words[0] } else { gather(b, param, &words) });
        }
        values
    }

    /// In the body of such a function: returns.
    #[track_caller]
    pub fn ret(&self, b: &mut Builder<'_>, value: Option<Value>) {
        match (&self.result, value) {
            (Some(result), Some(address)) if result.is_large() => {
                let (room, bytes) = (b.param(0), b.int(Type::I64, result.size.into()));
                b.copy(AliasClass::ANY, room, address, bytes);
                b.ret(Some(room));
            }
            (Some(result), Some(address)) if result.scalar.is_none() => {
                let words = scatter(b, result, address, self.signature.results());
                b.ret_many(&words);
            }
            _ => b.ret(value),
        }
    }

    fn split_arguments(&self, b: &mut Builder<'_>, arguments: &[Value]) -> Vec<Value> {
        let types = self.signature.params();
        let mut words = vec![b.zero(Type::I64); types.len()];
        if let Some(result) = self.result.as_ref().filter(|result| result.is_large()) {
            words[0] = room_for(b, result);
        }
        for ((param, first), &argument) in self.params.iter().zip(arguments) {
            let own = *first..first + param.words().len();
            let split =
                if param.scalar.is_some() { vec![argument] } else { scatter(b, param, argument, &types[own.clone()]) };
            words.splice(own, split);
        }
        // The builder then reports a wrong count.
        words.resize((words.len() + arguments.len()).saturating_sub(self.params.len()), b.zero(Type::I64));
        words
    }

    fn join_result(&self, b: &mut Builder<'_>, words: &[Value], results: &[Value]) -> Option<Value> {
        match self.result.as_ref()? {
            result if result.is_large() => words.first().copied(),
            result if result.scalar.is_none() => Some(gather(b, result, results)),
            _ => results.first().copied(),
        }
    }
}

fn room_for(b: &mut Builder<'_>, ty: &CType) -> Value {
    b.stack_slot(round_up(ty.size, 8), 8)
}

/// A new stack slot that holds these words.
fn gather(b: &mut Builder<'_>, ty: &CType, words: &[Value]) -> Value {
    let room = room_for(b, ty);
    (0..)
        .step_by(8)
        .zip(words)
        .for_each(|(offset, &word)| b.store(Address::new(room, AliasClass::ANY).offset(offset), word));
    room
}

/// The words of the struct at `address`. No byte past its end is read.
fn scatter(b: &mut Builder<'_>, ty: &CType, address: Value, types: &[Type]) -> Vec<Value> {
    let at = |offset: u32| Address::new(address, AliasClass::ANY).offset(offset as i32);
    let mut words = Vec::new();
    for (start, &word_type) in (0..).step_by(8).zip(types) {
        if start + word_type.bytes() <= ty.size {
            words.push(b.load(word_type, at(start)));
            continue;
        }
        let (mut word, mut done) = (b.zero(Type::I64), 0);
        for piece in [Type::I32, Type::I16, Type::I8].into_iter().filter(|piece| (ty.size - start) & piece.bytes() != 0)
        {
            let (bytes, shift) = (b.load(piece, at(start + done)), b.int(Type::I64, i64::from(8 * done)));
            let widened = b.convert(UnaryOp::Zext, Type::I64, bytes);
            let placed = b.binary(BinaryOp::Shl, widened, shift);
            (word, done) = (b.binary(BinaryOp::Or, word, placed), done + piece.bytes());
        }
        words.push(word);
    }
    words
}

//! What C sees: symbols, layout, narrow integers, and the header.

use expect_test::expect;
use shoal_ir_eval::{Imports, Interpreter};
use shoal_ir_graph::{Linkage, Module};
use shoal_lower::Entry;
use shoal_source::Sources;

use crate::{check, lower};

fn names(module: &Module, linkage: Linkage) -> String {
    let chosen = module.functions().filter(|(_, function)| function.linkage() == linkage);
    chosen.map(|(_, function)| function.name()).collect::<Vec<_>>().join(" ")
}

fn call(module: &Module, imports: Imports<'_>, name: &str, arguments: &[i64]) -> i64 {
    Interpreter::new(module, imports).unwrap().call(module.find_function(name).unwrap(), arguments).unwrap().unwrap()
}

#[test]
fn a_library_exports_its_function_literals_and_a_script_only_main() {
    let library = "val a = { -> 1; }; var b = { -> 2; }; val c = a; int d; struct S { val m = { -> 3; }; };";
    assert_eq!(names(&lower(library, Entry::Object), Linkage::Export), "a b");
    assert_eq!(names(&lower(&format!("{library} a();"), Entry::Object), Linkage::Export), "main");
    assert_eq!(names(&lower(library, Entry::Any), Linkage::Export), "a b main main.print");
}

#[test]
fn only_what_is_used_is_lowered() {
    let module = lower("val unused = { -> sys.io.println(1.5); }; return sys.math.abs(arg);", Entry::Main);
    assert_eq!((names(&module, Linkage::Import).as_str(), module.functions().len()), ("", 4));
    let (checked, sources) = check("sys.io.p(\"hi\");");
    assert_eq!((checked.files().len(), sources.files().len()), (1, 3));
}

#[test]
fn the_library_hides_all_that_could_reach_foreign_memory() {
    for name in ["sys._runtime.put", "sys.io._C.memcpy", "sys.io.memcpy", "sys.io._resized", "sys.time._C", "__load(0)"]
    {
        let mut sources = Sources::new();
        let root = sources.add("test.smp", format!("val f = {name};")).unwrap();
        assert!(shoal_lower::check(&mut sources, root, &[]).program().is_none(), "{name}");
    }
}

#[test]
fn fields_lie_by_decreasing_size() {
    let text = "struct S { u8 a = 1; i32 b = 2; bool c = 1; int d = 4; u16 e = 5; }; val make = { -> new S; };";
    let module = lower(text, Entry::Object);
    let mut machine = Interpreter::new(&module, Imports::new()).unwrap();
    let object = machine.call(module.find_function("make").unwrap(), &[]).unwrap().unwrap();
    assert_eq!(machine.read(object, 16).unwrap(), [4, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 5, 0, 1, 1]);
}

#[test]
fn narrow_integers_from_c_are_extended() {
    let text = r#"{-> i8} dirty = "C"; {i32 -> i32} fflush = "C"; val parameter = { u16 n -> n; }; val direct = { -> dirty(); };
        val indirect = { -> {-> int} f = dirty; f(); };"#;
    let module = lower(text, Entry::Object);
    let imports = || Imports::new().function("dirty", |_| 0x1234_56FF).function("fflush", |_| 0);
    assert_eq!(call(&module, imports(), "parameter", &[0x7777_0001]), 1);
    assert_eq!(call(&module, imports(), "direct", &[]), -1);
    assert_eq!(call(&module, imports(), "indirect", &[]), -1);
}

#[test]
fn one_symbol_may_be_bound_at_two_types() {
    let text = r#"val f = { -> {int -> int} sum = "C"; sum(1); }; val g = { -> {int int -> int} sum = "C"; sum(1, 2) + f(); };"#;
    assert_eq!(names(&lower(text, Entry::Object), Linkage::Import), "sum fflush");
}

#[test]
fn standard_math_is_an_instruction_unless_errno_can_be_seen() {
    let root = r#"{flt -> flt} sqrt = "C"; val f = { flt x -> sqrt(x); };"#;
    assert_eq!(names(&lower(root, Entry::Object), Linkage::Import), "");
    assert!(
        names(&lower(&format!("{root} val e = {{ -> sys.libc.errno; }};"), Entry::Object), Linkage::Import)
            .contains("sqrt")
    );
}

#[test]
fn the_header_declares_functions_structs_and_arrays() {
    let (checked, _) = check(
        "struct Node { u8 char; Node? next; f32[~] weights; struct Empty {}; };
         val double = { Node?[] nodes, {i32 Node -> u8} Node -> nodes[0]; };
         val name = { -> \"text\"; };",
    );
    let header = shoal_lower::c_header(checked.program().unwrap());
    let declarations = &header[header.find("typedef").unwrap()..header.rfind("#ifdef").unwrap()];
    expect![[r#"
        typedef struct Node Node;
        typedef struct Node_Empty Node_Empty;
        typedef struct Node_array Node_array;
        typedef struct u8_array u8_array;
        typedef struct f32_array f32_array;

        typedef int64_t (*function_f85eb3e4)(int32_t, Node *);

        #ifndef SHOAL_DEFINED_Node_array
        #define SHOAL_DEFINED_Node_array
        struct Node_array {
            uint32_t length;
            Node *data[];
        };
        #endif

        #ifndef SHOAL_DEFINED_u8_array
        #define SHOAL_DEFINED_u8_array
        struct u8_array {
            uint32_t length;
            uint8_t data[];
        };
        #endif

        #ifndef SHOAL_DEFINED_f32_array
        #define SHOAL_DEFINED_f32_array
        struct f32_array {
            uint32_t length;
            float data[];
        };
        #endif

        struct Node {
            Node *next;
            const f32_array *weights;
            uint8_t char_;
        };

        Node *double_(Node_array *nodes, function_f85eb3e4 Node_) __asm__("double");
        const u8_array *name(void);

    "#]]
    .assert_eq(declarations);
}

#[test]
fn a_large_program_is_the_same_for_any_number_of_threads() {
    // The first two can be built ahead. Each of the others needs something that is declared on first use.
    let bodies = [
        "p.x + \"text\"[x & 3]",
        "sys.math.abs(x) + new Point { x = 2; }.x",
        "TABLE[x & 1]",
        "labs(x)",
        "apply(half, x)",
        "optind + x",
    ];
    let function =
        |n: usize| format!("val g{n} = {{ int x, Point p -> return {} + g{}(x - 1, p); }};\n", bodies[n % 6], n + 1);
    let text = format!(
        "struct Point {{ int x; }}; val TABLE = [3, 4]; {{int -> int}} labs = \"C\"; int optind = \"C\";
         val half = {{ int x -> x / 2; }}; val apply = {{ {{int -> int}} f, int x -> f(x); }};
         val unused = {{ -> sys.io.println(1.5); }};
         {}val g900 = {{ int x, Point p -> 0; }}; return g0(arg, new Point);",
        (0..900).map(function).collect::<String>()
    );
    let (checked, sources) = check(&text);
    let [one, many] = [1, 3].map(|threads| {
        let options = shoal_lower::Options::new(Entry::Main).threads(threads);
        shoal_lower::lower_with(checked.program().unwrap(), &sources, &options).unwrap()
    });
    shoal_ir_graph::verify(&many).unwrap();
    assert_eq!(shoal_ir_graph::text::print(&one), shoal_ir_graph::text::print(&many));
    assert!(many.graph(many.find_function("unused").unwrap()).is_none());
    assert_eq!(names(&many, Linkage::Import).split(' ').filter(|&name| name == "labs").count(), 1);
}

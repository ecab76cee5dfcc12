use proptest::prelude::*;
use proptest::sample::Index;
use shoal_ir_graph::AliasClass;
use shoal_opt_gcm::{Error, Kind, Schedulable, check, check_split, schedule, schedule_split};

const HEAP: AliasClass = AliasClass::new(1);

#[derive(Clone, Debug, Default)]
struct Function {
    nodes: Vec<(Kind, Vec<usize>)>,
    /// Predecessors and pinned nodes.
    blocks: Vec<(Vec<usize>, Vec<usize>)>,
}

impl Schedulable for Function {
    fn node_count(&self) -> usize {
        self.nodes.len()
    }
    fn block_count(&self) -> usize {
        self.blocks.len()
    }
    fn predecessors(&self, block: usize) -> &[usize] {
        &self.blocks[block].0
    }
    fn pinned(&self, block: usize) -> &[usize] {
        &self.blocks[block].1
    }
    fn inputs(&self, node: usize) -> &[usize] {
        &self.nodes[node].1
    }
    fn kind(&self, node: usize) -> Kind {
        self.nodes[node].0
    }
}

/// `old = *p; for (i = p; ; i = i + p * p) *p = i + old;` with an exit from the one block of the loop.
fn example() -> Function {
    let nodes = vec![
        (Kind::Fixed, vec![]),
        (Kind::Read(HEAP), vec![0]),
        (Kind::Phi, vec![0, 4]),
        (Kind::Pure, vec![0, 0]),
        (Kind::Pure, vec![2, 3]),
        (Kind::Pure, vec![2, 1]),
        (Kind::Write(HEAP), vec![0, 5]),
        (Kind::Terminator, vec![2]),
        (Kind::Pure, vec![0]),
    ];
    Function { nodes, blocks: vec![(vec![], vec![0]), (vec![0, 1], vec![2, 6, 7]), (vec![1], vec![])] }
}

#[test]
fn invariants_leave_the_loop_and_unused_nodes_go() {
    let mut blocks = schedule(&example()).unwrap();
    assert_eq!(check(&example(), &blocks), Ok(()));
    blocks[0].sort_unstable();
    assert_eq!(blocks, [vec![0, 1, 3], vec![2, 5, 6, 4, 7], vec![]]);
}

#[test]
fn the_checker_names_each_kind_of_fault() {
    let fault =
        |entry: &[usize], body: &[usize], exit: &[usize]| check(&example(), &[entry.into(), body.into(), exit.into()]);
    assert_eq!(fault(&[0, 1], &[2, 3, 4, 5, 6, 7], &[]), Ok(()));
    assert_eq!(fault(&[0, 3], &[2, 1, 5, 6, 4, 7], &[]), Err(Error::Overwritten { load: 1, write: 6 }));
    assert_eq!(fault(&[0, 1], &[2, 5, 6, 4, 3, 7], &[]), Err(Error::InputTooLate { node: 4, input: 3 }));
    assert_eq!(fault(&[0, 1, 3], &[2, 5, 6, 7], &[4]), Err(Error::InputTooLate { node: 2, input: 4 }));
    assert_eq!(fault(&[0, 1], &[2, 5, 6, 4, 7], &[]), Err(Error::Missing(3)));
    assert_eq!(fault(&[0, 1, 3, 3], &[2, 5, 6, 4, 7], &[]), Err(Error::Misplaced(3)));
    assert_eq!(fault(&[0, 1], &[3, 2, 5, 6, 4, 7], &[]), Err(Error::Misplaced(2)));
    assert_eq!(fault(&[0, 1, 3], &[2, 5, 6, 7, 4], &[]), Err(Error::Misplaced(4)));
    assert_eq!(fault(&[0, 1, 3], &[2, 5, 6, 4, 7], &[99]), Err(Error::MalformedBlock(2)));
}

#[test]
fn a_malformed_function_is_refused() {
    let edited = |edit: fn(&mut Function)| {
        let mut function = example();
        edit(&mut function);
        schedule(&function).unwrap_err()
    };
    assert_eq!(edited(|function| function.nodes[3].1 = vec![3]), Error::FloatingCycle(3));
    assert_eq!(edited(|function| function.nodes[2].1 = vec![0]), Error::MalformedNode(2));
    assert_eq!(edited(|function| function.nodes[3].1 = vec![99]), Error::MalformedNode(3));
    assert_eq!(edited(|function| function.blocks[2].0.clear()), Error::MalformedBlock(2));
    assert_eq!(edited(|function| function.nodes[0].1 = vec![2]), Error::InputTooLate { node: 0, input: 2 });
}

/// A switch of four arms, of which the first `users` store a value that is decoded from the key in two steps.
fn dispatch(users: usize) -> Function {
    let nodes = vec![(Kind::Fixed, vec![]), (Kind::Terminator, vec![0]), (Kind::Pure, vec![0]), (Kind::Pure, vec![2])];
    let mut function = Function { nodes, blocks: vec![(vec![], vec![0, 1])] };
    for arm in 0..4 {
        function.nodes.push((Kind::Write(HEAP), vec![if arm < users { 3 } else { 0 }]));
        function.blocks.push((vec![0], vec![4 + arm]));
    }
    function
}

#[test]
fn what_only_some_arms_need_is_computed_in_each() {
    let split = schedule_split(&dispatch(2)).unwrap();
    assert_eq!(split.blocks, [vec![0, 1], vec![2, 3, 4], vec![9, 8, 5], vec![6], vec![7]]);
    assert_eq!((&split.originals[..], &split.inputs[5][..], &split.inputs[8][..]), (&[3, 2][..], &[8][..], &[9][..]));
    assert_eq!(check_split(&dispatch(2), &split), Ok(()));

    assert_eq!(schedule_split(&dispatch(4)).unwrap().blocks[0], [0, 2, 3, 1]);
    assert_eq!(schedule(&dispatch(2)).unwrap()[0], [0, 2, 3, 1]);
}

#[test]
fn a_cheap_value_is_not_kept_across_a_call() {
    let copies = |between: Kind| {
        let mut nodes = vec![(Kind::Fixed, vec![]), (Kind::Pure, vec![0]), (between, vec![1]), (Kind::Fixed, vec![1])];
        nodes.push((Kind::Terminator, vec![0; 4]));
        schedule_split(&Function { nodes, blocks: vec![(vec![], vec![0, 2, 3, 4])] }).unwrap().originals
    };
    assert_eq!((copies(Kind::Call), copies(Kind::Write(HEAP))), (vec![1], vec![]));
}

#[test]
fn the_checker_refuses_a_false_copy() {
    let fault = |edit: fn(&mut shoal_opt_gcm::Split)| {
        let mut split = schedule_split(&dispatch(2)).unwrap();
        edit(&mut split);
        check_split(&dispatch(2), &split).unwrap_err()
    };
    assert_eq!(fault(|split| split.originals[0] = 4), Error::FalseCopy(8));
    assert_eq!(fault(|split| split.inputs[5] = vec![9]), Error::FalseCopy(5));
    assert_eq!(fault(|split| split.inputs[8] = vec![99]), Error::FalseCopy(8));
    assert_eq!(fault(|split| split.inputs.truncate(9)), Error::FalseCopy(9));
    assert_eq!(fault(|split| split.inputs[8] = vec![2]), Error::InputTooLate { node: 8, input: 2 });
}

/// Any flow, with floating nodes that read only the entry's values, and pinned ones that read those.
fn random_function(edges: &[(Index, Index)], nodes: &[(u8, Index, Index, Index)]) -> Function {
    let count = edges.len() + 1;
    let mut function = Function { nodes: vec![(Kind::Fixed, vec![])], blocks: vec![(vec![], vec![0])] };
    for (before, (parent, other)) in edges.iter().enumerate() {
        let mut predecessors = vec![parent.index(before + 1), other.index(2 * count)];
        predecessors.retain(|&block| block < count);
        function.blocks.push((predecessors, vec![]));
    }
    let mut values = vec![0];
    for (kind, a, b, block) in nodes {
        let kind =
            [Kind::Pure, Kind::Slow, Kind::Read(HEAP), Kind::Write(HEAP), Kind::Fixed, Kind::Call][usize::from(*kind)];
        let mut inputs = vec![*a.get(&values), *b.get(&values)];
        inputs.dedup();
        function.nodes.push((kind, inputs));
        let is_pinned = matches!(kind, Kind::Write(_) | Kind::Fixed | Kind::Call);
        (if is_pinned { &mut function.blocks[block.index(count)].1 } else { &mut values })
            .push(function.nodes.len() - 1);
    }
    function
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_flow_gets_a_legal_schedule(
        edges in prop::collection::vec(any::<(Index, Index)>(), 0..12),
        nodes in prop::collection::vec((0..6u8, any::<Index>(), any::<Index>(), any::<Index>()), 0..40),
    ) {
        let function = random_function(&edges, &nodes);
        prop_assert_eq!(check(&function, &schedule(&function).unwrap()), Ok(()));
        prop_assert_eq!(check_split(&function, &schedule_split(&function).unwrap()), Ok(()));
    }
}

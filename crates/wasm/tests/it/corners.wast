;; A constant table tells a hole, the nulls at its end, and what lies past it.
(module
  (type $t (func (result i32))) (type $same (func (result i32)))
  (table 8 funcref)
  (elem (i32.const 1) $one $one $other $one)
  (elem (i32.const 2) funcref (ref.null func))
  (func $one (type $same) (i32.const 1))
  (func $other)
  (func (export "call") (param i32) (result i32) (call_indirect (type $t) (local.get 0))))
(assert_trap (invoke "call" (i32.const 0)) "uninitialized element")
(assert_return (invoke "call" (i32.const 1)) (i32.const 1))
(assert_trap (invoke "call" (i32.const 2)) "uninitialized element")
(assert_trap (invoke "call" (i32.const 3)) "indirect call type mismatch")
(assert_return (invoke "call" (i32.const 4)) (i32.const 1))
(assert_trap (invoke "call" (i32.const 7)) "uninitialized element")
(assert_trap (invoke "call" (i32.const 8)) "undefined element")
(assert_trap (invoke "call" (i32.const -1)) "undefined element")

;; One that is too sparse to spell out.
(module
  (table 1000000 funcref) (elem (i32.const 999999) $f) (func $f)
  (func (export "call") (param i32) (call_indirect (local.get 0))))
(assert_return (invoke "call" (i32.const 999999)))
(assert_trap (invoke "call" (i32.const 5)) "uninitialized element")

;; The edges of a memory, by constant addresses, and with the largest offsets.
(module
  (memory 1)
  (func (export "last") (result i32) (i32.load offset=65532 (i32.const 0)))
  (func (export "past") (drop (i32.load offset=65532 (i32.const 1))))
  (func (export "far") (param i32) (i64.store offset=0xffff_ffff (local.get 0) (i64.const 1)))
  (func (export "top") (result i32)
    (i32.store8 offset=0x8000_0000 (i32.const 0x7fff_ffff) (i32.const 7))
    (i32.load8_u (i32.const -1)))
  (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))
(assert_return (invoke "last") (i32.const 0))
(assert_trap (invoke "past") "out of bounds memory access")
(assert_trap (invoke "far" (i32.const -1)) "out of bounds memory access")
(assert_trap (invoke "top") "out of bounds memory access")
(assert_return (invoke "grow" (i32.const 65535)) (i32.const 1))
(assert_return (invoke "past"))
(assert_return (invoke "top") (i32.const 7))
(assert_trap (invoke "far" (i32.const 0)) "out of bounds memory access")
(assert_return (invoke "grow" (i32.const 1)) (i32.const -1))

;; A fault sees the stores before it, and none after.
(module
  (memory 1) (global (export "trips") (mut i32) (i32.const 0))
  (func (export "walk") (local i32)
    (loop
      (global.set 0 (i32.add (global.get 0) (i32.const 1)))
      (i32.store (i32.const 0) (local.get 0))
      (drop (i32.load (local.get 0)))
      (br_if 0 (i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 4096))) (i32.const 1000000)))))
  (func (export "reached") (result i32) (i32.load (i32.const 0))))
(assert_trap (invoke "walk") "out of bounds memory access")
(assert_return (get "trips") (i32.const 17))
(assert_return (invoke "reached") (i32.const 65536))

;; Tail calls between instances need no stack.
(module $even
  (table (export "table") 1 funcref)
  (func (export "even") (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 1))))
    (return_call_indirect (param i32) (result i32) (i32.sub (local.get 0) (i32.const 1)) (i32.const 0))))
(register "even")
(module
  (import "even" "table" (table 1 funcref)) (import "even" "even" (func $even (param i32) (result i32)))
  (elem (i32.const 0) $odd)
  (func $odd (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
    (return_call $even (i32.sub (local.get 0) (i32.const 1)))))
(assert_return (invoke $even "even" (i32.const 5000001)) (i32.const 0))

;; Names that would be the same symbol, or one of the C library's.
(module
  (memory 1)
  (func $mmap (export "instantiate") (export "a.b") (result i32) (i32.const 1))
  (func $mprotect (export "a_b") (export "release") (result i32) (memory.grow (i32.const 1))))
(assert_return (invoke "instantiate") (i32.const 1))
(assert_return (invoke "a_b") (i32.const 1))
(assert_return (invoke "release") (i32.const 2))
(assert_return (invoke "a.b") (i32.const 1))

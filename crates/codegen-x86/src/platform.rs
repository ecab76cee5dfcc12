//! What linking needs to know of x86-64.

use gimli::write::{CallFrameInstruction, CommonInformationEntry};
use iced_x86::Code::{Jmp_rm64, Mov_r64_rm64};
use object::{Architecture, elf};
use shoal_codegen::LineKind;
use shoal_codegen::code::{Code, Libc, Referent, Routine, TrapKind};
use shoal_codegen::link::image::Field;
use shoal_codegen::link::{Platform, Program};
use shoal_ir_graph::{FuncId, Symbols};

use crate::assembler::{Assembler, Place};
use crate::routines::{self, RETURN_ADDRESS};
use crate::x86::{self, R8, RCX, RDX, RSP};

/// x86-64 Linux. Every reference is four bytes of distance.
#[derive(Debug)]
pub(crate) struct Linux;

impl Platform for Linux {
    fn architecture(&self) -> Architecture {
        Architecture::X86_64
    }

    fn filler(&self) -> u8 {
        const INT3: u8 = 0xcc;
        INT3
    }

    fn patch(&self, code: &mut [u8], distance: i64) {
        code[..4].copy_from_slice(&(distance as i32).to_le_bytes());
    }

    fn relocation_type(&self, field: Field, _: &[u8], is_import: bool) -> elf::RelocationType {
        match field {
            Field::Address => elf::R_X86_64_64,
            Field::Distance | Field::Instruction if is_import => elf::R_X86_64_GOTPCREL,
            Field::Distance | Field::Instruction => elf::R_X86_64_PC32,
        }
    }

    fn thread_local_relocation(&self, import: Referent) -> Option<elf::RelocationType> {
        match import {
            Referent::ThreadLocal(_) => Some(elf::R_X86_64_TLSGD),
            Referent::Libc(Libc::ThreadLocalAddress) => Some(elf::R_X86_64_GOTPCRELX),
            _ => None,
        }
    }

    fn entry_frame(&self, encoding: gimli::Encoding) -> CommonInformationEntry {
        let mut entry = CommonInformationEntry::new(encoding, 1, -8, RETURN_ADDRESS);
        entry.add_instruction(CallFrameInstruction::Cfa(x86::dwarf(RSP), 8));
        entry.add_instruction(CallFrameInstruction::Offset(RETURN_ADDRESS, -8));
        entry
    }

    fn object_routines(&self, program: &Program<'_>, main: Option<FuncId>) -> Vec<(Routine, Code)> {
        routines::routines(program, main)
    }

    fn bind_routine(&self, imports: &[(Referent, &str)]) -> Code {
        routines::bind(imports)
    }

    fn hosted_trap(&self, kind: TrapKind) -> Code {
        let mut asm = Assembler::small();
        asm.set(RDX, kind.pack() as i64);
        asm.op(Mov_r64_rm64, &[Place::qword(RCX), Place::Target(Referent::State, 0)]);
        asm.copy(R8, RSP);
        asm.op(Jmp_rm64, &[Place::at(RCX, 0)]);
        asm.finish()
    }

    fn disassemble(&self, symbols: &Symbols, code: &Code, add: &mut dyn FnMut(LineKind, String, Option<u32>)) {
        crate::listing::disassemble(symbols, code, add);
    }
}
